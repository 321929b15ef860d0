name: resnet34
model: resnet34.tv_in1k
weights: pretrained  # pretrained, random, or a file
