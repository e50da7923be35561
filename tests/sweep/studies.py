"""Studies made in Python alone."""

import numpy as np

from pipeline.core.inits import Zeros
from pipeline.core.penalties.l2 import L2
from pipeline.core.schedules import Constant
from pipeline.core.solvers.gd import GradientDescent
from pipeline.data.memory import InMemory
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.splitters import KFold
from pipeline.sweep.axis import Values
from pipeline.sweep.planning.study import Study
from pipeline.sweep.spec import Grid, Option, Zoom
from pipeline.sweep.table.setting import Setting
from pipeline.sweep.table.task import TableTask


def study():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 8))
    setting = Setting(
        data=DataSpec(source=InMemory(X, X[:, 0] + rng.standard_normal(60))),
        validation=Option.of("kfold", KFold(3)),
        loss=None,
        penalty=Option.of("l2", L2()),
        solver=Option.of("gd", GradientDescent()),
        schedule=Option.of("constant", Constant()),
        objective="average",
        epochs=None,
        tol=1e-6,
        spacing=0.1,
    )
    auto = Values(auto=True)
    return Study(
        TableTask(), [Grid(setting, Option.of("zeros", Zeros()), 0, auto, auto, {})], Zoom()
    )


def details(results):
    return "\n".join(results.summary["details"])
