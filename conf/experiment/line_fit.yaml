# @package _global_
defaults:
  - override /data: line
  - override /penalty: none
  - override /zoom: none

lead: descent
description: >-
  A line has two parameters, so the whole objective can be drawn. The feature is left unscaled,
  which makes the level sets long and narrow: descent crosses the valley in a few steps and then
  crawls along it. The steep direction limits η, and the flat one sets the time. Every stable η
  ends at the least-squares line.

data:
  scale: none
  source:
    slope: -1.5
    intercept: 6
epochs: 2000

hydra:
  sweeper:
    params:
      eta: 0.5/L,1.85/L
