# Any other argument of Lightning's Trainer can be added: +trainer.gradient_clip_val=1
max_epochs: ???         # the recipe sets it
accelerator: auto       # auto, cuda, mps or cpu
devices: 1              # on each node
num_nodes: 1
precision: auto         # auto (fewer bits where that is quicker), 32-true, bf16-mixed or 16-mixed
workers: auto           # processes that decode images, for each device; a CPU's transformers need none
checkpoint_seconds: 120 # the longest stretch of training that a crash can lose
