# @package _global_
defaults:
  - override /data: synthetic
  - override /validation: none
  - override /zoom: none

lead: methods
description: >-
  Steps on single rows, all from the same η, over five seeds. The gradient of one row is not 0 at
  the optimum, so plain SGD stalls at a noise floor. The mean of its weights goes below that floor,
  and so do steps that decay. SAGA removes the noise itself, by recalling each row's last gradient:
  it converges with a constant η. So does SVRG, at two gradients an epoch.

lambda: 0.01
eta: 0.02/L
epochs: 200

hydra:
  sweeper:
    params:
      seed: range(5)

cases:
  - solver=sgd solver.average=false,true
  - solver=sgd schedule=cosine
  - solver=saga,svrg
