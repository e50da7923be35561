# @package _global_
lead: descent
description: >-
  Rosenbrock's valley is narrow and bent. Its steep walls limit the step size, so gradient descent
  crawls along its floor. Momentum and Adam gather speed there, and at their own best step sizes
  each needs under a tenth of the epochs.

function: pipeline.examples.rosenbrock
start: [-1.2, 1]

hydra:
  sweeper:
    params:
      solver: gd,momentum,adam
