# The paper's loss with a, b > 1.
name: typeii_bell
_target_: labelwise.TypeIILoss
link: softplus_plus_one
