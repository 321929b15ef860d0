# @package _global_
# The probe's head first, then the whole network, on larger images.
estimator: delta
trainer:
  max_epochs: 3
recipe:
  name: finetune
  size: 288
  augment:
    crop_area: 0.8
    flip: 0.5
    trivial: true
  head_start: probe
  batch_size: 32
  backbone_lr: 5.0e-5
  head_lr: 2.0e-3
  weight_decay: 0.05
  warmup: 0.1
  freeze_batch_norm_after: 0
