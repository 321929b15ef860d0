seed: 0
estimator: delta
false_alarm_rate: 0.05
ood:
  name: none
  _target_: null
  gradients: false
  scores: {}
overwrite: false
experiment_name: null
study: null
recipe:
  name: tagger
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
  head_lr: 0.15
  head_bias_lr: null
  momentum: 0.9
  weight_decay: 0.0
  ridge: auto
  schedule: cosine
  period: 12
  warmup: 0.0
  freeze_batch_norm_after: null
  shortest_epoch: 0
  tuning: null
  equal_steps: false
data:
  _target_: labelwise.data.table.read_table_splits
  name: table
  fraction: 1.0
  missing: error
  bands: null
  near_ood: null
  train: /tmp/labelwise-v2/labels.csv
  val: null
  test: null
  answers: null
  root: null
  blank: null
  uncertain: null
  disagree: unknown
  labels: null
  ignore: null
  group: null
  image: null
  separator: null
  encoding: null
backbone:
  name: dinov2_small
  model: facebook/dinov2-small
  weights: /tmp/labelwise-v2/dinov2
head:
  _target_: labelwise.SpatialHead
  name: spatial
  sharpness: 4.0
loss:
  _target_: labelwise.TypeIILoss
  name: typeii
  link: softplus
trainer:
  max_epochs: 3
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: auto
  workers: auto
  checkpoint_seconds: 120
callbacks: {}
logger:
  name: csv
