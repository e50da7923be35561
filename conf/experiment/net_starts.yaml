# @package _global_
defaults:
  - override /data: breast_cancer
  - override /solver: adam
  - override /validation: holdout
  - override /zoom: none

lead: starts
description: >-
  A small net, from four kinds of start. From zeros its units all stay alike, and it learns no more
  than the mean. Small random weights break that symmetry. Large ones push the tanh units onto their
  flat ends and the output far off, and with the same steps the net stays worse than the mean.

function: pipeline.examples.net
batched: true
start: 257 # eight units, each with 30 features, a bias and an output weight; and the last bias
eta: 0.01
lambda: 0
epochs: 200

cases:
  - init=zeros
  - init=normal init.sigma=0.1,1,10 seed=range(4)
