# @package _global_
# The paper's classification protocol, as written.
estimator: trained
trainer:
  max_epochs: 30
recipe:
  name: paper
  size: 300
  resize: 330
  five_crop: true
  mean: [0.457, 0.439, 0.407]
  std: [0.268, 0.264, 0.278]
  augment:
    flip: 0.25
    rotation: 25.0
    brightness: 0.2
    greyscale: 0.125
  batch_size: 16
  optimizer: sgd
  backbone_lr: 1.5e-4
  head_lr: 5.0e-2
  schedule: periodic
  period: 12
