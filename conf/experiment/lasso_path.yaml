# @package _global_
defaults:
  - override /data: synthetic
  - override /penalty: l1
  - override /zoom: none

lead: path
description: >-
  Twenty features, of which five make the target. From λ_max up, no direction leads downhill from
  w = 0, so every weight is 0. Below it the features enter one by one, and over a range of λ the
  lasso holds exactly the true five. That takes the proximal step of gd: subgradient steps jump
  back and forth across 0, and leave no weight exactly there.

epochs: 2000

cases:
  - solver=gd eta=1/L lambda=0.001*lambda_max..1*lambda_max:31
  - solver=gd eta=1/L lambda=2*lambda_max
  - solver=subgradient eta=0.1/L lambda=0.001*lambda_max..1*lambda_max:7
