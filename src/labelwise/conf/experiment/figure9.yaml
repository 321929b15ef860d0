# @package _global_
# Figure 9: uncertainty against the amount of data, with a control at equal steps.
defaults:
  - override /data: voc
  - override /backbone: resnet34
  - override /recipe: paper

experiment_name: figure9
estimator: trained

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.fraction: 0.25,0.5,0.75,1.0
      recipe.equal_steps: false,true
      seed: 0,1,2
