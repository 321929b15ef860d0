# @package _global_
# Handwritten digits, with nothing to download.
defaults:
  - override /data: digits
  - override /backbone: tiny
  - override /recipe: demo
  - override /ood: digits
