# Table 1's OOD set: 20 classes of ImageNet-22K, each a folder or a tar file under `root`.
defaults:
  - scores: all

name: imagenet22k
_target_: labelwise.data.ood_sets.read_imagenet22k
root: ${oc.env:LABELWISE_DATA,data}/imagenet22k
classes: null # A list of WordNet ids; null is the paper's 20
gradients: true # false leaves out ODIN's and Mahalanobis' input step
