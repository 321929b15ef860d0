# It also scores each patch, so it finds small things and shows where they are.
name: spatial
_target_: labelwise.SpatialHead
sharpness: 4.0  # near 0 averages the patches' scores, and a large value takes the highest
