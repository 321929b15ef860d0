# @package _global_
# Table 2 on a COCO sample, with frozen features and the same search for every loss.
defaults:
  - override /data: coco
  - override /recipe: tuned

experiment_name: table2_sample
promise_folds: 0
estimator: trained

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet34,resnet50
      loss: bce,bce_softmax,typeii_bell,gibbs,typeii
      seed: 0,1,2
