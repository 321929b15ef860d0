# Table 1's OOD set: 20 classes of ImageNet-22K, each a folder or a tar file under `root`.
defaults:
  - scores: all

name: imagenet22k
_target_: labelwise.data.ood_sets.read_imagenet22k
root: data/imagenet22k
classes: [
  n02069412, n02431122, n02392434, n02508213, n01970164, n01937909, n12641413, n12649317, n12285512, n11978713,
  n07691650, n07814390, n12176953, n12126084, n12132956, n12147226, n12356395, n12782915, n02139199, n01959492,
]
gradients: true # false leaves out ODIN's and Mahalanobis' input step
