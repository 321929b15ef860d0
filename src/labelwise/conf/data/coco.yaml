name: coco
_target_: labelwise.data.coco.read_coco
root: ${oc.env:LABELWISE_DATA,data}/coco
year: null  # 2014 or 2017; null is 2014, unless only 2017 is there
download: false
bands: null  # one band or three of each image, counted from 1, such as [4,3,2]
near_ood: null  # labels to hold out of training: true, a share of the images, or a list
fraction: 1.0
missing: error  # or skip
