# @package _global_
# Active learning on a COCO sample.
defaults:
  - override /data: coco
  - override /recipe: probe

experiment_name: active_sample
study:
  _target_: labelwise.evaluation.studies.active.study

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet18,resnet50.a1_in1k
      seed: 0,1,2
