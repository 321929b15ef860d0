# @package _global_
# Table 2 on a COCO sample, with frozen features.
defaults:
  - override /data: coco
  - override /recipe: probe

experiment_name: table2_sample
estimator: trained

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet18,resnet50.a1_in1k
      loss: bce,bce_softmax,typeii_bell,gibbs,typeii
      seed: 0,1,2
