# The optimum itself, for a convex penalty. It has no η and no start.
_target_: pipeline.core.solvers.exact.Exact
