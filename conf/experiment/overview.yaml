# @package _global_
description: >-
  The zoom on real data: ridge regression on the diabetes table, under both objectives and from
  both starting points.

hydra:
  sweeper:
    params:
      objective: average,total
      init: zeros,normal
