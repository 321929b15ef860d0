seed: 0
estimator: blend
false_alarm_rate: 0.05
overwrite: false
experiment_name: null
study: null
recipe:
  name: probe
  frozen: true
  size: 32
  resize: null
  five_crop: false
  mean: null
  std: null
  augment:
    crop_area: 1.0
    flip: 0.0
    rotation: 0.0
    brightness: 0.0
    greyscale: 0.0
    trivial: false
  hidden: 0
  head_start: prior
  batch_size: 8
  reduction: sum
  optimizer: adamw
  backbone_lr: 0.0
  head_lr: 0.1
  head_bias_lr: null
  momentum: 0.9
  weight_decay: 0.0
  ridge: 0.3
  schedule: cosine
  period: 12
  warmup: 0.0
  freeze_batch_norm_after: null
  equal_steps: false
data:
  name: folder
  _target_: labelwise.data.folder.read_folder
  root: /tmp/labelwise-v1/classes
  fraction: 1.0
  missing: error
backbone:
  name: tiny
  model: tiny
  weights: random
loss:
  name: dirichlet
  _target_: labelwise.DirichletLoss
  link: dirichlet
  kl_weight: 0.0
trainer:
  max_epochs: 3
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: auto
  workers: auto
  checkpoint_seconds: 120
ood:
  name: none
  _target_: null
  gradients: false
  scores: {}
logger:
  name: csv
