"""The loop that adapts a mesh to a density whose formula is known."""

from collections.abc import Callable

from cumulant.errors import NotConverged
from cumulant.quadrature.adaptation import Mesh
from cumulant.quadrature.integrand import Integrand
from cumulant.quadrature.mesh import Grid

MOST_ROUNDS = 100


def settle(mesh: Mesh, integrand_on: Callable[[Grid], Integrand]) -> Integrand:
    """Change `mesh` until it resolves the integrand, which may be normalised anew on each grid."""
    for _ in range(MOST_ROUNDS):
        integrand = integrand_on(mesh.grid())
        checks = mesh.checks(integrand)
        if not mesh.adapt(integrand, checks, mesh.tails(integrand, checks)):
            return integrand
    raise NotConverged("the integral does not settle as its rule is refined")
