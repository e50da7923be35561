# @package _global_
defaults:
  - override /data: diabetes
  - override /validation: none
  - override /zoom: none

lead: starts
description: >-
  Nine starts for each of three penalties. Under l2 and l1 the objective is convex, so every start
  ends at the same weights. Under l_half it is not: each start converges, but the start decides to
  which local minimum, and some of those are worse than others.

eta: 1/L
epochs: 20000

cases:
  - init=zeros penalty=l2,l1 lambda=1
  - init=zeros penalty=l_half lambda=30
  - init=normal init.sigma=30 seed=range(8) penalty=l2,l1 lambda=1
  - init=normal init.sigma=30 seed=range(8) penalty=l_half lambda=30
