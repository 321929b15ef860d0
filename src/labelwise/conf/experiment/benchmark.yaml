# @package _global_
# Tables 1 and 2 on the three sample sets, with every loss tuned alike. For full data sets, add such as data=voc,coco.
defaults:
  - override /backbone: dinov2_small
  - override /recipe: tuned
  - override /ood: sample

experiment_name: benchmark
promise_folds: 0
estimator: trained

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: coco_sample,aerial,corel5k
      loss: bce,bce_softmax,asl,typeii_bell,gibbs,typeii
      seed: 0,1,2
