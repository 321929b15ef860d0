defaults:
  - default
  - _self_

devices: auto  # every GPU, or two processes on a CPU
