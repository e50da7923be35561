"""Losses, penalties, solvers and the one loop that runs them. Arrays in, arrays out.

A batch of k trials is a (k, p) matrix, one row of weights per trial, with the intercept last.
"""
