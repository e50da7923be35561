# 178 wines of three cultivars, and 13 chemical measurements.
defaults: [_common, _self_]

name: wine
source:
  _target_: pipeline.data.builtin.Wine
