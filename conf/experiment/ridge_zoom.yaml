# @package _global_
defaults:
  - override /data: diabetes

lead: zoom
description: >-
  Ridge regression with no idea where λ should be. Round 0 finds the exact optimum at each power of
  ten from 1e-5 to 1e5. Each later round looks more closely around the best value, until validation
  stops improving, and gradient descent then runs at that λ. Add `'lambda=2**-10..2**10'` to the
  command to start from the powers of two: it ends at the same score.

eta: 1/L
zoom:
  tol: 1e-6  # this table's minimum is so flat that the default would stop at once

hydra:
  sweeper:
    params:
      lambda: 1e-5..1e5
