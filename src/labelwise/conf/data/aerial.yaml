# A sample set: UC Merced's aerial tiles, with the labels of Chaudhuri et al. 2018.
defaults:
  - table

name: aerial
train: ${oc.env:LABELWISE_SAMPLE_DATA}/aerial/train.csv
val: ${oc.env:LABELWISE_SAMPLE_DATA}/aerial/val.csv
