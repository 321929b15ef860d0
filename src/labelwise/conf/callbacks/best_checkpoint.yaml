# The run's model is then its best epoch's, and not its last.
best_checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: val/map
  mode: max
  filename: best
  enable_version_counter: false
