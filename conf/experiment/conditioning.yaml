# @package _global_
defaults:
  - override /data: line
  - override /penalty: none
  - override /validation: none

lead: methods
description: >-
  One narrow valley and three solvers, each at the best η that the zoom finds. The steep direction
  limits the step of gradient descent, which then crawls along the floor. Momentum gathers speed
  there, and Adam gives each weight a step of its own size. Both swing on the way, and both come
  within a millionth of the gap in under a third of the gradients.

data:
  scale: none
  source:
    width: 20
    slope: -0.4
    intercept: 6
epochs: 20000
gap: 1e-6

hydra:
  sweeper:
    params:
      solver: gd,momentum,adam
