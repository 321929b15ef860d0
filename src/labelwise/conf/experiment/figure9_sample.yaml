# @package _global_
# Figure 9 on a COCO sample, with frozen features.
defaults:
  - override /data: coco
  - override /recipe: probe

experiment_name: figure9_sample
promise_folds: 0
estimator: trained

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet34,resnet50
      data.fraction: 0.25,0.5,0.75,1.0
      recipe.equal_steps: false,true
      seed: 0,1,2
