"""On a function, every solver takes the steps that it takes on the same linear model."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pipeline.core.function.calling import Function, FunctionLoss
from pipeline.core.function.problem import FunctionProblem, Sizes
from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.loop import solve
from pipeline.core.problem import Route, Shortcuts
from pipeline.core.trials import Method, Points
from tests.core.problems import table
from tests.options import LOSSES, PENALTIES, SCHEDULES, SOLVERS


def squares(w, X, y):
    error = w @ X.T - y
    return (error**2).mean(axis=-1), 2 * error @ X / len(y)


class Uncompiled(LinearProblem):
    def route(self, start, *asked):
        return Route(self.by_rows, start.copy(), self.mask, Shortcuts())


@pytest.mark.parametrize("name", sorted(set(SOLVERS) - {"exact"}))
def test_a_solver_takes_the_same_steps(name):
    (X, y), solver = table(), SOLVERS[name]
    solver = replace(solver, batch_size=7) if name in ("sgd", "adam") else solver
    linear, start = Uncompiled(Design.of(X), y, LOSSES["squared"]), np.ones((2, X.shape[1]))
    points = Points(np.array([0.01, 0.0002]), np.array([0.1, 4.0]), np.array([1.0, 40]), start)
    for number, schedule in enumerate(SCHEDULES.values()):
        if solver.refusal(PENALTIES["elastic_net"], schedule):
            continue
        loss = FunctionLoss(Function(squares, batched=number % 2), (X, y))
        problem = FunctionProblem(loss, start[0], Sizes.at(loss, start[0]))
        method = Method(PENALTIES["elastic_net"], solver, schedule, epochs=3, tol=0)
        ours, theirs = (solve(each, method, points).weights for each in (problem, linear))
        assert_allclose(ours, theirs, atol=1e-10)
