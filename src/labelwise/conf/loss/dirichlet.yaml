# For data with one label an image.
name: dirichlet
_target_: labelwise.DirichletLoss
link: dirichlet
kl_weight: 0.0
