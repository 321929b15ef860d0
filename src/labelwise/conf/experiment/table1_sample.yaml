# @package _global_
# Table 1 on a COCO sample, with frozen features and the same search for both losses.
defaults:
  - override /data: coco
  - override /backbone: densenet121
  - override /recipe: tuned
  - override /ood: folder

experiment_name: table1_sample
promise_folds: 0
estimator: trained
ood:
  gradients: ${equal:${loss.name},bce}  # The paper takes the slow input steps on this model alone

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      loss: bce,typeii
      seed: 0,1,2
