# @package _global_
# The estimators against bootstrap refits and generated data, with frozen features of COCO.
defaults:
  - override /data: coco
  - override /recipe: probe

experiment_name: uncertainty
promise_folds: 0
study:
  _target_: labelwise.paper.studies.uncertainty.study
  refits: 20

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet34,resnet50
      seed: 0,1,2
