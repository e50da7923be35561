# 569 tumours, 30 strongly correlated measurements, and the diagnosis: benign or malignant.
defaults: [_common, _self_]

name: breast_cancer
source:
  _target_: pipeline.data.builtin.BreastCancer
