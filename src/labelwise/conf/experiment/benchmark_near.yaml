# @package _global_
# The tagger against images with labels that it never trained on. Each seed holds out other labels.
defaults:
  - benchmark_tagger
  - override /ood: sample

data:
  near_ood: true

hydra:
  sweeper:
    params:
      head: spatial
