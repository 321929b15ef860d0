# The expected cross-entropy under the Beta.
name: gibbs
_target_: labelwise.GibbsLoss
link: softplus
samples: 0  # 0 is exact; N gives the Monte Carlo form
