name: dinov2_base
model: facebook/dinov2-base
weights: pretrained  # pretrained, random, a file or a folder
