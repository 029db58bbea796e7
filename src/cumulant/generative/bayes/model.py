"""The joint law of class and features: the priors times the parts."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cumulant import text
from cumulant.errors import ROW, InputError, about_rows
from cumulant.generative.bayes import blocks
from cumulant.generative.bayes.part import Part, Query, Scorer
from cumulant.generative.bayes.source import Layout
from cumulant.numerics import pool
from cumulant.numerics.arrays import Floats, Integers
from cumulant.storage.kinds import saved

# Below this many multiplications BLAS starts no threads, so it need not be held back.
_TINY = 2**13


@saved("bayes_model", "layout", "priors", "parts")
@dataclass(frozen=True, eq=False)
class Model:
    layout: Layout
    priors: Floats
    parts: list[Part]

    def scored(self, query: Query, form: Callable[[Floats, Floats], Any]) -> NDArray[Any]:
        """`form` of ln p(class, row) and of each row's greatest, a block of rows at a time.

        Scores that are not normalised serve to compare classes, so each row must have a finite one.
        """
        count, classes, width = query.source.rows, len(self.priors), self.layout.count
        tiny = count * width * max(classes, width) <= _TINY
        with np.errstate(all="ignore"), nullcontext() if tiny else pool.serial_blas:
            scorers, logs = [part.scorer(query) for part in self.parts], np.log(self.priors)

            def block(rows: slice) -> NDArray[Any]:
                # Sums over the classes are quick when each class's scores lie together.
                scores = np.asfortranarray(scorers[0].scores(rows))
                scores += logs
                for scorer in scorers[1:]:
                    scores += scorer.scores(rows)
                best = scores.max(axis=1)
                if not abs(best.sum()) < np.inf:
                    fine = np.isfinite(best) | (query.normalised & (best == -np.inf))
                    if not fine.all():
                        raise self._impossible(scorers, rows.start + int(np.argmin(fine)))
                return np.asarray(form(scores, best))

            step = blocks.step(max(scorer.width for scorer in scorers), classes)
            if count <= step:
                return block(slice(0, count))
            first = block(slice(0, 1))
            out = np.empty((count, *first.shape[1:]), first.dtype)
            pool.each(lambda rows: out.__setitem__(rows, block(rows)), count, step)
            return out

    def _impossible(self, scorers: list[Scorer], row: int) -> InputError:
        scores = np.array([scorer.scores(slice(row, row + 1))[0] for scorer in scorers])
        barring = ~np.isfinite(scores)
        culprits = barring.all(axis=1) if barring.all(axis=1).any() else barring.any(axis=1)
        titles = [self.layout.title(self.parts[at].columns) for at in np.flatnonzero(culprits)]
        words = (
            f"the row at index {ROW} has probability 0 in every class, or one that float64 cannot "
            f"hold, by its values in {text.listing(titles)}. Mark such a value as missing, or, if "
            "it is a level or a count, set alpha above 0"
        )
        return about_rows(InputError, "impossible", [words], [row])

    def draw(self, codes: Integers, rng: np.random.Generator) -> Any:
        """A row of each of the classes `codes`, in a table like the one that was fitted."""
        if self.layout.container != "sparse":
            return self._drawn(codes, rng)
        step = 32 * blocks.ENTRIES // self.layout.count + 1
        runs = np.split(codes, range(step, len(codes), step))
        return sparse.vstack([self._drawn(run, rng) for run in runs], format="csr")

    def _drawn(self, codes: Integers, rng: np.random.Generator) -> Any:
        counts = np.bincount(codes, minlength=1).tolist()
        places = np.argsort(np.argsort(codes, kind="stable"))
        wanted = [(k, count) for k, count in enumerate(counts) if count] or [(0, 0)]
        pieces = [
            (part.columns, np.concatenate([part.draw(*each, rng) for each in wanted])[places])
            for part in self.parts
        ]
        return self.layout.assembled(pieces)
