"""The task of a table: a linear model of its rows, by our solvers beside the exact one."""
