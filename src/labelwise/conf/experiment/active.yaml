# @package _global_
# Active learning with frozen features of COCO: mAP against the number of labelled images.
defaults:
  - override /data: coco
  - override /recipe: probe

experiment_name: active
promise_folds: 0
study:
  _target_: labelwise.paper.studies.active.study

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet34,resnet50
      seed: 0,1,2
