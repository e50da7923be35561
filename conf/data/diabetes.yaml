# 442 patients, 10 measurements in raw units, and the disease's progression a year later.
defaults: [_common, _self_]

name: diabetes
source:
  _target_: pipeline.data.builtin.Diabetes
