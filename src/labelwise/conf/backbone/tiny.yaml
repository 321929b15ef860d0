# Four convolutions, for the demo.
name: tiny
model: tiny
weights: random  # random, or a file
