# The sample's objects and textures.
defaults:
  - folder

root: ${oc.env:LABELWISE_SAMPLE_DATA}/ood
gradients: false # The input steps would take hours on a CPU
