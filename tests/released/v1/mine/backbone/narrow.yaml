name: narrow
model: narrow_resnet
module: narrow
weights: random
