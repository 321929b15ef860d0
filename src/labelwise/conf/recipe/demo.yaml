# @package _global_
# A small network from scratch on small pictures.
estimator: delta
trainer:
  max_epochs: 8
recipe:
  name: demo
  size: 48
  augment:
    crop_area: 0.85
  batch_size: 32
  backbone_lr: 5.0e-3
  head_lr: 5.0e-3
  weight_decay: 0.05
  warmup: 0.1
