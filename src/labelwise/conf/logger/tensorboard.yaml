name: tensorboard  # tensorboard --logdir RUN
