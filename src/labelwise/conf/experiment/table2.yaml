# @package _global_
# Table 2: five losses on VOC 2012, under both readings of the paper's recipe.
defaults:
  - override /data: voc

experiment_name: table2
estimator: trained

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet34,resnet50
      recipe: paper,paper_summed
      loss: bce,bce_softmax,typeii_bell,gibbs,typeii
      seed: 0,1,2
