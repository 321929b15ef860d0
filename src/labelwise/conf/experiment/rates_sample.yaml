# @package _global_
# The search over the head's rate under the paper's optimiser, with frozen features.
defaults:
  - override /data: coco
  - override /backbone: resnet34
  - override /recipe: paper

experiment_name: rates_sample
promise_folds: 0
estimator: trained
recipe:
  frozen: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      loss: bce,typeii
      recipe.head_lr: 0.3,1,3,10,30  # Frozen features are scaled to length 1, and so need higher rates
      seed: 0,1,2
