# @package _global_
# The tagger on the benchmark's sets, beside the same with a pooled head.
defaults:
  - benchmark
  - override /recipe: tagger
  - override /ood: none

estimator: delta

hydra:
  sweeper:
    params:
      loss: typeii
      head: spatial,pooled
