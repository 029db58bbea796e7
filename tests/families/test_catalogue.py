import subprocess
import sys

import pytest

import cumulant as cm
from cumulant.families import catalogue


@pytest.mark.parametrize("name", ["inverse gamma", "Inverse-Gamma", "INVERSE_GAMMA"])
def test_names_forgive_case_hyphens_and_spaces(name):
    assert catalogue.by_name(name) is cm.InverseGamma


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(cm.InputError, match="Did you mean 'Weibull'"):
        catalogue.by_name("wiebull")


def test_the_catalogue_is_the_public_families():
    public = [name for name in cm.__all__ if name[0].isupper() and name != "Family"]
    public = [getattr(cm, name) for name in public if not name.startswith("Maxent")]
    families = {each for each in public if isinstance(each, type) and issubclass(each, cm.Family)}
    assert families == set(catalogue.families())


def test_a_small_fit_imports_no_other_family_and_no_slow_library():
    program = (
        "import sys; from cumulant.families.catalogue import by_name;"
        "repr(by_name('gamma').fit([1, 2, 5])); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"scipy", "numba", "matplotlib"} & set(modules)
    parts = [name.split(".")[2:] for name in modules if name.startswith("cumulant.families.")]
    assert [part for part in parts if len(part) > 1] == [["continuous", "gamma"]]
