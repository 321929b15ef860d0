name: resnet18
model: resnet18.a1_in1k
weights: pretrained  # pretrained, random, or a file
