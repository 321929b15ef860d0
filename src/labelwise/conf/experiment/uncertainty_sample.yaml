# @package _global_
# The benchmark for uncertainty on a COCO sample.
defaults:
  - override /data: coco
  - override /recipe: probe

experiment_name: uncertainty_sample
study:
  _target_: labelwise.evaluation.studies.uncertainty.study
  refits: 20

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet18,resnet50.a1_in1k
      seed: 0,1,2
