name: dinov2_small
model: facebook/dinov2-small
weights: pretrained  # pretrained, random, a file or a folder
