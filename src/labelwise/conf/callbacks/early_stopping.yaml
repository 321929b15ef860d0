early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/map
  mode: max
  patience: 3
  min_delta: 0.0
