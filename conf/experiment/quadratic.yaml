# @package _global_
defaults:
  - override /data: quadratic
  - override /penalty: l1
  - override /validation: none
  - override /zoom: none

lead: steps
description: >-
  Gradient descent on J(w) = w² − 4w + 4, which is least squares on one row. Each step multiplies
  the distance to the minimum by 1 − 2η: a small η creeps, η = 0.5 lands in one step, a larger one
  overshoots, and beyond η = 1 each overshoot is worse than the last. Adding λ·abs(w) with λ = 2
  puts a kink at 0 and moves the minimum from 2 to 1. The kink also catches the runaway step, which
  then bounces for ever.

epochs: 100

hydra:
  sweeper:
    params:
      eta: 0.1,0.5,0.9,1.05
      lambda: 0,2
