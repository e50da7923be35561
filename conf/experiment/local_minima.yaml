# @package _global_
defaults:
  - override /init: normal
  - override /zoom: none

lead: descent
description: >-
  This function has four minima, and only one is the lowest. Gradient descent runs downhill from
  where it starts, so the start decides which one it finds. Every start converges, with a gradient
  of zero, and most end too high. To find the lowest, try several starts.

function: pipeline.examples.valleys
start: 2
init:
  sigma: 2
eta: 0.005
epochs: 1000

hydra:
  sweeper:
    params:
      seed: range(12)
