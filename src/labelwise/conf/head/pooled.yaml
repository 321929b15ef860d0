# A linear layer on the features of the whole image.
name: pooled
_target_: labelwise.Head
