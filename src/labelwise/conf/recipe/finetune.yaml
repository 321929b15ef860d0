# @package _global_
# The probe's head first, then the whole network.
estimator: blend
trainer:
  max_epochs: 8
recipe:
  name: finetune
  augment:
    crop_area: 0.5
    flip: 0.5
  head_start: probe
  batch_size: 32
  backbone_lr: 2.0e-4
  head_lr: 2.0e-4
  weight_decay: 0.05
  warmup: 0.1
