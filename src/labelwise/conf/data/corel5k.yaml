# A sample set: Corel5k. Its test split is for final figures only.
defaults:
  - table

name: corel5k
train: ${oc.env:LABELWISE_SAMPLE_DATA}/corel5k/train.csv
val: ${oc.env:LABELWISE_SAMPLE_DATA}/corel5k/val.csv
test: ${oc.env:LABELWISE_SAMPLE_DATA}/corel5k/test.csv
