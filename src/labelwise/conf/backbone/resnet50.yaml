name: resnet50
model: resnet50.tv_in1k
weights: pretrained  # pretrained, random, or a file
