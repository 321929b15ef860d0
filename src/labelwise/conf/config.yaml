defaults:
  - _self_
  - data: voc
  - backbone: resnet34
  - head: pooled
  - loss: typeii
  - trainer: default
  - recipe: paper
  - ood: none
  - callbacks: none
  - logger: csv
  - experiment: null
  - estimator: null     # last, so that it replaces the one that a recipe or an experiment names
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
estimator: trained      # where a + b comes from: any file of estimator/
false_alarm_rate: 0.001  # the share of ordinary images that is_ood flags
promise_folds: 5        # further heads on a frozen backbone, by which training images count toward promises; 0 for none
overwrite: false        # replace a run that is already in the folder
objective: val/map      # the figure of metrics.json that a job returns to a sweeper, such as Optuna's
experiment_name: null
study: null             # a function that an experiment calls on each finished run

# Every setting of a recipe. A file in recipe/ gives the ones in which it differs.
recipe:
  name: ???
  frozen: false         # train the head alone, on cached features, with no augmentation
  size: 224             # the side of the square that the network sees; auto is 336, or 224 for small images
  resize: null          # evaluation squashes to this side, then crops; null is the same as size
  five_crop: false      # the finished model averages the centre and the four corners
  mean: null            # null takes the backbone's own
  std: null
  augment:
    crop_area: 1.0      # a random crop keeps at least this share; 1 squashes the whole image
    flip: 0.0           # a probability
    rotation: 0.0       # degrees either way
    brightness: 0.0
    greyscale: 0.0      # a probability
    trivial: false      # TrivialAugment
  hidden: 0             # the width of a hidden layer before the head; 0 for none
  head_start: random    # random, prior (each label's share), or probe (a head trained on frozen features)
  batch_size: 16        # over all devices together
  reduction: mean       # mean or sum, over the batch's known cells
  optimizer: adamw      # adamw or sgd
  backbone_lr: 0.0
  head_lr: 0.001
  head_bias_lr: null    # null is the same as head_lr
  momentum: 0.9
  weight_decay: 0.0
  ridge: 0.0            # adds ridge / 2 times the head's squared weights to the summed loss; auto chooses it
  schedule: cosine      # constant, cosine (to zero at the end), or periodic (a cosine stepped each epoch)
  period: 12            # periodic: the epochs from peak to zero
  warmup: 0.0           # the share of the steps over which the rate rises
  freeze_batch_norm_after: null  # epochs; null never freezes it
  shortest_epoch: 0     # images; a smaller training set is repeated to fill each epoch
  tuning: null          # values to choose from on held-out training images, as {ridge: [0.1, 1], head_lr: [0.03, 0.1]}
  names: null           # false keeps the labels' names out of the prior; null uses them where it can
  equal_steps: false    # a data.fraction takes as many steps as all the data would

hydra:
  output_subdir: null
  run:
    dir: outputs/${run_name:}
  sweep:
    dir: outputs/${sweep_name:${experiment_name}}
    subdir: ${run_name:}
  job:
    name: labelwise
    chdir: false
  callbacks:
    preflight:
      _target_: labelwise.cli.preflight.Preflight
  help:
    app_name: labelwise train
    template: |
      usage: labelwise train [-m] [GROUP=OPTION ...] [KEY=VALUE ...]

      Train a model, or with -m a sweep over comma-separated values. For example:

        labelwise train data=table data.train=labels.csv recipe=probe backbone=resnet18

      Groups (backbone also takes any timm name):

      $APP_CONFIG_GROUPS
      Keys, with the values that this command would use:

      $CONFIG
