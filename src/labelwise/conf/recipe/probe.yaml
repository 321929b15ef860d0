# @package _global_
# A linear head on a frozen backbone. The features are cached, so a second run takes seconds.
estimator: delta
trainer:
  max_epochs: 20
recipe:
  name: probe
  frozen: true
  head_start: prior
  batch_size: 256
  reduction: sum
  head_lr: 0.1
  ridge: 0.3
