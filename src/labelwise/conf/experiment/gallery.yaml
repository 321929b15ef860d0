# @package _global_
# Figures 1, 3 to 5 and 10 to 12: three kinds of uncertainty on the same images.
defaults:
  - override /data: voc
  - override /backbone: resnet34
  - override /recipe: paper

experiment_name: gallery
estimator: trained

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      loss: typeii,bce,mule
      seed: 0,1,2
