seed: 0
estimator: blend
false_alarm_rate: 0.05
overwrite: false
experiment_name: null
study: null
recipe:
  name: demo
  frozen: false
  size: 32
  resize: null
  five_crop: false
  mean: null
  std: null
  augment:
    crop_area: 0.85
    flip: 0.0
    rotation: 0.0
    brightness: 0.0
    greyscale: 0.0
    trivial: false
  hidden: 12
  head_start: random
  batch_size: 8
  reduction: mean
  optimizer: adamw
  backbone_lr: 0.005
  head_lr: 0.005
  head_bias_lr: null
  momentum: 0.9
  weight_decay: 0.05
  ridge: 0.0
  schedule: cosine
  period: 12
  warmup: 0.1
  freeze_batch_norm_after: null
  equal_steps: false
data:
  name: table
  _target_: labelwise.data.table.read_table_splits
  train: /tmp/labelwise-v1/digits/train.csv
  val: /tmp/labelwise-v1/digits/val.csv
  test: null
  root: null
  blank: null
  uncertain: null
  labels: null
  ignore: null
  group: null
  image: null
  separator: null
  fraction: 1.0
  missing: error
backbone:
  name: tiny
  model: tiny
  weights: random
loss:
  name: typeii
  _target_: labelwise.TypeIILoss
  link: softplus
trainer:
  max_epochs: 3
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: auto
  workers: auto
  checkpoint_seconds: 120
ood:
  scores:
    maxlogit:
      _target_: labelwise.ood.logits.MaxLogit
    msp:
      _target_: labelwise.ood.logits.MaxSoftmax
    odin:
      _target_: labelwise.ood.odin.Odin
      steps:
      - 0.004
      tuning_images: 200
    mahalanobis:
      _target_: labelwise.ood.mahalanobis.Mahalanobis
      steps:
      - 0.005
      tuning_images: 200
    lof:
      _target_: labelwise.ood.outliers.LocalOutlierFactor
      neighbours: 20
      store: 10000
    isolation_forest:
      _target_: labelwise.ood.outliers.IsolationForest
      trees: 100
    jointenergy:
      _target_: labelwise.ood.logits.JointEnergy
    evidence1:
      _target_: labelwise.ood.evidence.Evidence1
    evidence2:
      _target_: labelwise.ood.evidence.Evidence2
    knn:
      _target_: labelwise.ood.knn.NearestNeighbours
      neighbours: 10
      store: 10000
  name: folder
  _target_: labelwise.data.ood_sets.read_ood_folder
  root: /tmp/labelwise-v1/ood
  gradients: true
logger:
  name: csv
