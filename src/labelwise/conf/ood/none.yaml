# No OOD set. The model still gets familiarity and is_ood, which need none.
name: none
_target_: null
gradients: false
scores: {}
