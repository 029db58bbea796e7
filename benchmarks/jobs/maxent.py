"""Maximum entropy on finite supports."""

import numpy as np
from harness import Contest, job

import cumulant as cm


@job("The die")
def die(scale, seed):
    faces = np.arange(1.0, 7)
    return Contest(
        ours=lambda: cm.maxent(faces, [cm.E(faces) == 4.5]).distribution.probabilities,
        peers={},
        error=lambda p: abs(p @ faces - 4.5),
        tolerance=1e-8,
    )
