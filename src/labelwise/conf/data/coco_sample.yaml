# A sample set: 2,597 images of MS-COCO.
defaults:
  - table

name: coco_sample
train: ${oc.env:LABELWISE_SAMPLE_DATA}/coco/train.csv
val: ${oc.env:LABELWISE_SAMPLE_DATA}/coco/val.csv
