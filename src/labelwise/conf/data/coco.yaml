name: coco
_target_: labelwise.data.coco.read_coco
root: ${oc.env:LABELWISE_DATA,data}/coco
year: null  # 2014 or 2017; null is 2014, unless only 2017 is there
download: false
fraction: 1.0
missing: error  # or skip
