# The asymmetric loss of Ridnik et al. 2021, the field's usual baseline.
name: asl
_target_: labelwise.AsymmetricLoss
link: logit
gamma_present: 0.0
gamma_absent: 4.0
margin: 0.05
