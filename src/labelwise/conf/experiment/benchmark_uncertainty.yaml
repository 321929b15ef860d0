# @package _global_
# The estimators and the calibration's prior, on the first seed of benchmark_tagger.
defaults:
  - benchmark_tagger

study:
  _target_: labelwise.paper.studies.uncertainty.study
  refits: 20

hydra:
  sweeper:
    params:
      seed: 0
