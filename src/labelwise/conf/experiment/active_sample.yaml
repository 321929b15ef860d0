# @package _global_
# Active learning on a COCO sample.
defaults:
  - active
  - _self_

experiment_name: active_sample

hydra:
  sweeper:
    params:
      backbone: resnet18,resnet50.a1_in1k
