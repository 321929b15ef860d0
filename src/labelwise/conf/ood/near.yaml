# Every score, against the labels that data.near_ood holds out and no other set.
defaults:
  - scores: all

name: near
_target_: null
gradients: true # false leaves out ODIN's and Mahalanobis' input step
