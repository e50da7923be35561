"""`hydra_app.py -m +eta=… +lam=…`. The data and the client are kept between jobs."""

import argparse
from functools import cache

import hydra
from trial import run_trial, split, tracker

argparse.ArgumentParser._check_help = lambda *_: None  # or Hydra 1.3 does not start
split, tracker = cache(split), cache(tracker)


@hydra.main(None, version_base="1.3")
def main(config):
    run_trial(split(), *tracker(), config.eta, config.lam)


main()
