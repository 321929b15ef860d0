# Zhao et al. 2023, without the debiasing for video.
name: mule
_target_: labelwise.GibbsLoss
link: elu_plus_two
samples: 0
