# @package _global_
# Table 1 on a COCO sample, with frozen features.
defaults:
  - override /data: coco
  - override /recipe: probe
  - override /ood: folder

experiment_name: table1_sample
estimator: trained

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet18,resnet50.a1_in1k
      loss: bce,typeii
      seed: 0,1,2
