# One feature and a noisy line: two parameters, so the path of descent can be drawn.
defaults: [_common, _self_]

name: line
source:
  _target_: pipeline.data.builtin.Line
  rows: 100
  slope: 2.0
  intercept: 1.0
  width: 5.0 # x lies between 0 and this
  noise: 1.0
  seed: 0
