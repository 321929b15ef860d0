# @package _global_
# The probe, with its ridge and rate chosen on a fifth of the training images. Every loss gets this search.
defaults:
  - probe
  - _self_

recipe:
  name: tuned
  tuning:
    ridge: [0.0001, 0.003, 0.03, 0.1, 0.3]
    head_lr: [0.03, 0.3]
