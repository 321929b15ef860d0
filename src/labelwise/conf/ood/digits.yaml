# The digits that data=digits holds out.
defaults:
  - scores: all

name: digits
_target_: labelwise.data.digits.read_held_out_digits
root: null # A folder to write the pictures into; null is the cache
images: 500
gradients: true # false leaves out ODIN's and Mahalanobis' input step
