# @package _global_
# The gallery on a COCO sample, with frozen features.
defaults:
  - override /data: coco
  - override /recipe: probe

experiment_name: gallery_sample
promise_folds: 0
estimator: trained

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet34
      loss: typeii,bce,mule
      seed: 0,1,2
