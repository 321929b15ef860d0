# @package _global_
# The same protocol, as the public project that it comes from really runs it.
defaults:
  - paper
  - _self_

recipe:
  name: paper_summed
  reduction: sum
  head_lr: 1.5e-4
  head_bias_lr: 5.0e-2
