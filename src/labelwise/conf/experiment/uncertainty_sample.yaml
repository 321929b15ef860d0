# @package _global_
# The benchmark for uncertainty on a COCO sample.
defaults:
  - uncertainty
  - _self_

experiment_name: uncertainty_sample

hydra:
  sweeper:
    params:
      backbone: resnet18,resnet50.a1_in1k
