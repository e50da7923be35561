# @package _global_
description: >-
  The zoom on real data: ridge regression on the diabetes table, under both objectives and from
  both starting points. Exact trials find λ, and gradient descent then finds the best η at that λ.

hydra:
  sweeper:
    params:
      objective: average,total
      init: zeros,normal
