# @package _global_
defaults:
  - override /data: synthetic
  - override /zoom: none

lead: objectives
description: >-
  The loss summed over n = 100 rows, beside its mean. Without a penalty the two have one minimiser.
  At equal λ they do not: the sum outweighs the penalty n times more, so its weights are larger.
  Divide η by n and multiply λ by n, and total takes exactly the steps of average.

data:
  source:
    rows: 125 # 100 are left to train on, so nλ is on the grid too
eta: 1/L
epochs: 5000

hydra:
  sweeper:
    params:
      objective: average,total
      lambda: 0,0.001,0.01,0.1,1,10,100,1000
