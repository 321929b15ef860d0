# VOC as Table 1 reads it.
defaults:
  - voc
  - _self_

difficult: present
