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


def test_a_new_family_takes_one_file(tmp_path):
    (tmp_path / "lifetime.py").write_text(
        "from cumulant.families.continuous.scales import _ScaledChi\n"
        "class Lifetime(_ScaledChi):\n"
        "    _df = 4\n"
    )
    program = (
        "import cumulant as cm, cumulant.families.continuous as package;"
        f"package.__path__.append({str(tmp_path)!r});"
        "print(cm.Lifetime.fit([2, 14]).distribution)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.strip() == "Lifetime(scale=5)"


def test_the_catalogue_holds_the_public_families_and_no_base_class():
    public = [name for name in cm.__all__ if name[0].isupper() and name != "Family"]
    public = [getattr(cm, name) for name in public if not name.startswith("Maxent")]
    families = {each for each in public if isinstance(each, type) and issubclass(each, cm.Family)}
    assert families <= set(catalogue.families())
    assert all(getattr(cm, each.__name__).domains for each in catalogue.families())


def test_a_small_fit_imports_no_needless_family_and_no_slow_library():
    program = (
        "import sys; from cumulant.families.catalogue import by_name;"
        "repr(by_name('rayleigh').fit([1, 2, 5])); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"scipy", "numba", "matplotlib"} & set(modules)
    parts = [name.split(".")[2:] for name in modules if name.startswith("cumulant.families.")]
    assert {part[1] for part in parts if len(part) > 1} == {"gamma", "scales"}
