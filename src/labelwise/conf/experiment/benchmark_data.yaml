# @package _global_
# Figure 9 on the benchmark's sets.
defaults:
  - benchmark
  - override /recipe: probe
  - override /ood: none

hydra:
  sweeper:
    params:
      loss: typeii
      data.fraction: 0.25,0.75,1.0
      recipe.equal_steps: false,true
