# The paper's loss.
name: typeii
_target_: labelwise.TypeIILoss
link: softplus
