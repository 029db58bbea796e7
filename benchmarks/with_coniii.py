"""Fit an Ising model with ConIII; print its parameters and the time of a second solve."""

import json
import sys
import time

import numpy as np
from coniii import Enumerate

path, method = sys.argv[1:]
solver = Enumerate(np.load(path))  # it compiles a kernel, which is left out of the time
options = {"fatol": 1e-9} if method == "krylov" else {"xtol": 1e-9}
for _ in range(2):
    start = time.perf_counter()
    parameters = solver.solve(scipy_solver_kwargs={"method": method, "options": options})
    seconds = time.perf_counter() - start
print(json.dumps([parameters.tolist(), seconds]))
