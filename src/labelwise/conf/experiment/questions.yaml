# @package _global_
# Which cells to ask about: mAP against the number of answers. Name the table: data.train=labels.csv
defaults:
  - override /data: table
  - override /backbone: dinov2_small
  - override /recipe: probe

experiment_name: questions
promise_folds: 0
study:
  _target_: labelwise.paper.studies.questions.study
  start: 100 # Images that are fully labelled before the first question

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2
