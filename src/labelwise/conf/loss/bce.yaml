# Binary cross-entropy on one logit.
name: bce
_target_: labelwise.BCELoss
link: logit
