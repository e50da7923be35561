# Correlated normal columns, and a target whose true weights are known.
defaults: [_common, _self_]

name: synthetic
source:
  _target_: pipeline.data.builtin.Synthetic
  rows: 500
  features: 20
  informative: 5 # how many true weights are not zero
  correlation: 0.5 # between neighbouring columns
  noise: 1.0
  classification: false # true gives a target of 0 and 1
  seed: 0
