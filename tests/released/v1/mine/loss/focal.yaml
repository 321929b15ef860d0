name: focal
_target_: focal.Focal
link: softplus
gamma: 2.0
