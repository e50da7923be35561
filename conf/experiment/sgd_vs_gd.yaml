# @package _global_
defaults:
  - override /data: synthetic
  - override /validation: none
  - override /zoom: none

lead: methods
description: >-
  In its first epochs SGD is far ahead of gradient descent, because it takes many steps in each.
  With a constant η it then stalls at a noise floor, which is lower for a larger batch. Steps that
  shrink as 1/√t or 1/t go below that floor, and gradient descent overtakes them all. The objective
  is total, so one row's gradient must be multiplied by n. Without that factor (unbiased=false) SGD
  minimises average instead, and ends at its much smaller ‖w‖.

objective: total
lambda: 1
epochs: 300

cases:
  - solver=gd objective=total,average eta=1/L
  - solver=sgd solver.batch_size=1,16 eta=0.05/L
  - solver=sgd solver.batch_size=16 schedule=inverse_sqrt eta=1/L
  - solver=sgd solver.batch_size=16 schedule=inverse eta=6/L
  - solver=sgd solver.batch_size=16 schedule=inverse eta=0.5 solver.unbiased=false
