# @package _global_
defaults:
  - override /data: diabetes
  - override /zoom: none

lead: convergence
description: >-
  One ridge problem at ten step sizes. Too small an η runs out of epochs. A larger one is faster,
  until just below 2/L the steps swing from side to side and it slows again. At exactly 2/L they
  swing for ever, and at 2.01/L they diverge. Backtracking starts from an η that is far too large,
  knows nothing of L, and keeps up with the best fixed step.

lambda: 0.05
epochs: 2000

cases:
  - eta=0.01/L,0.1/L,0.5/L,1/L,1.5/L,1.9/L,1.99/L,2/L,2.01/L,3/L
  - schedule=backtracking eta=100
