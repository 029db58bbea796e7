"""Maximise entropy under lower limits with cvxpy; print the answer and the second solve's time."""

import json
import sys
import time

import cvxpy
import numpy as np

path, solver = sys.argv[1:]
features, limits = np.load(path).values()
for _ in range(2):
    start = time.perf_counter()
    # At a mean of 1 in place of a sum of 1, the solvers take fewer steps and fail less.
    weights = cvxpy.Variable(rows := len(features))
    constraints = [cvxpy.sum(weights) == rows, features.T @ weights >= limits * rows]
    cvxpy.Problem(cvxpy.Maximize(cvxpy.sum(cvxpy.entr(weights))), constraints).solve(solver.upper())
    seconds = time.perf_counter() - start
print(json.dumps([(weights.value / rows).tolist(), seconds]))
