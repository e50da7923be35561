# @package _global_
description: >-
  The zoom on real data: ridge regression on the diabetes table, under both objectives and from
  both starting points. Exact trials find λ, and gradient descent then finds the best η at that λ.

lambda: 1e-4..1e4  # a value a decade, where `auto` would be too dense to leave anything to zoom on
zoom:
  tol: 1e-6  # this table's minimum is so flat that the default would stop at once

hydra:
  sweeper:
    params:
      objective: average,total
      init: zeros,normal
