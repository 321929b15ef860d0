# @package _global_
# The OOD protocol of Wang et al. 2021, which Table 1 follows.
estimator: trained
trainer:
  max_epochs: 50
recipe:
  name: jointenergy
  size: 256
  augment:
    crop_area: 0.5
    flip: 0.5
  hidden: 1000
  batch_size: 200
  backbone_lr: 1.0e-5
  head_lr: 1.0e-4
  schedule: constant
  freeze_batch_norm_after: 1
