name: densenet121
model: densenet121.tv_in1k
weights: pretrained  # pretrained, random, or a file
