name: coco
_target_: labelwise.data.coco.read_coco
root: ${oc.env:LABELWISE_DATA,data}/coco
year: null  # 2014 or 2017; null is 2014, unless only 2017 is there
download: false
bands: null  # one band or three of each image, counted from 1, such as [4,3,2]
fraction: 1.0
missing: error  # or skip
