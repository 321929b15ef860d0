name: voc
_target_: labelwise.data.voc.read_voc
root: ${oc.env:LABELWISE_DATA,data}/VOCdevkit  # VOCdevkit, its parent or the year's folder
year: 2012  # or 2007
difficult: absent  # what an object marked difficult counts as: absent or present
download: false
bands: null  # one band or three of each image, counted from 1, such as [4,3,2]
near_ood: null  # labels to hold out of training: true, a share of the images, or a list
fraction: 1.0
missing: error  # or skip
