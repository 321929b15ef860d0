# Each subfolder of `root` is one OOD set.
defaults:
  - scores: all

name: folder
_target_: labelwise.data.ood_sets.read_ood_folder
root: ???
gradients: true # false leaves out ODIN's and Mahalanobis' input step
