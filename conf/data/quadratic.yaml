# The one row whose squared loss is a w² + b w, up to a constant.
defaults: [_common, _self_]

name: quadratic
source:
  _target_: pipeline.data.builtin.Quadratic
  a: 1.0
  b: -4.0
scale: none
intercept: false
test_fraction: 0
