defaults:
  - _self_
  - data: diabetes
  - loss: auto
  - penalty: l2
  - solver: gd
  - schedule: constant
  - init: zeros
  - validation: kfold
  - zoom: auto
  - tracking: mlflow
  - executor: local
  - experiment: null
  - override hydra/sweeper: batched
  - override hydra/job_logging: none
  - override hydra/hydra_logging: etasweep

# In place of a linear model: a function of yours, as module.name. See docs/function.md.
function: null # gives a value and a gradient, for our solvers to minimise
gradient: null # a second function for the gradient, if the first gives only the value
start: null # its first weights: a list, their number, or a function that draws them
batched: false # whether it takes the weights of many trials at once
train: null # a training loop, which takes its own steps
args: {} # further arguments of either, as in args.width=32,64

# A number, a list, auto, a log range (1e-5..1e5, 1e-3..1:20, 2**-10..2**10),
# or a value relative to the problem (1.99/L, 0.5*lambda_max).
eta: auto
lambda: auto
objective: average # or total
metric: null # what ranks the trials: null for the loss, a scorer such as roc_auc, or a key that train= yields
maximise: false # for train=, whether more of its metric is better
epochs: auto # passes over the data; auto fits the budget to the problem's size
tol: 1e-6 # on the optimality certificate, relative to the problem's scale
gap: null # the relative gap to which costs are counted; null: until a trial converges
seed: 0 # of the initial weights and the shuffling
curve_spacing: 0.1 # between recorded epochs, as a fraction of those so far; 0 records them all
refit: auto # fit the shipped model on the test rows too: true, false, or auto for a split by time
cases: [] # override strings, each swept on top of the rest, for a sweep that is not one product

name: null # the end of the sweep's folder name; null: the recipe or the table
description: null # shown in the report
tags: {} # your own, as in tags.team=vision, for `etasweep list` and MLflow
output_dir: outputs
report: true
figures: [] # dotted paths of your own figure functions
lead: null # a figure to open the report with, such as convergence
batch_trials: null # at most this many trials in a batch; null: by memory and time

hydra:
  job:
    name: etasweep
    chdir: false
  output_subdir: null
  sweep: # made only for Hydra's other sweepers and for callbacks
    dir: ${output_dir}/hydra/${now:%Y-%m-%d_%H%M%S}
  help:
    app_name: etasweep run
    header: |
      etasweep run [KEY=VALUE ...] sweeps step size and penalty. A comma sweeps a key:

        etasweep run data.path=houses.csv data.target=price penalty=l1
        etasweep run eta=1e-5..1e5 lambda=0.01,1 objective=total,average init=zeros,normal
