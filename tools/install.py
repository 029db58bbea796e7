"""Build the release files, and check what they hold and that they work once installed.

With an argument, such as a `git+file://` address, install that in place of the wheel.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
import zipfile
from pathlib import Path

from tools import ROOT

DIST = ROOT / "dist"
JOBS = [
    'maxent --support 1..6 "E[x] = 4.5"',
    "fit precip.csv --column inches --family gamma --plot rain.png",
    "weight ces11.csv --targets ces11_targets.csv --base weight --output weighted.csv"
    " --report weights.html",
]
OUTPUTS = ("rain.png", "weighted.csv", "weights.html")
LARGE_FIT = """
import sys
import numpy as np
import cumulant as cm

assert cm.__file__.startswith(sys.prefix), cm.__file__
x = np.random.default_rng(0).gamma(2.0, size=5_000_000)
assert abs(cm.Gamma.fit(x).estimates["shape"] - 2) < 0.01

from numba.core.dispatcher import Dispatcher

ours = [module for name, module in sys.modules.items() if name.startswith("cumulant.")]
values = [value for module in ours for value in vars(module).values()]
assert any(type(value).__base__ is Dispatcher and value.signatures for value in values)
"""
UNWRITABLE = """
import os
import sysconfig

for folder in (os.environ["HOME"], sysconfig.get_path("purelib") + "/cumulant"):
    try:
        os.mkdir(folder + "/probe")
    except PermissionError:
        continue
    raise SystemExit(f"{folder} can be written to")
"""
# Root writes anywhere, unless it gives up its capabilities.
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def run(*command: str | Path, folder: Path = ROOT, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def require_same(archive: Path, found: set[str], wanted: set[str]) -> None:
    if found != wanted:
        stray, lacking = sorted(found - wanted), sorted(wanted - found)
        sys.exit(f"{archive.name} differs from git's files. Stray: {stray}. Lacking: {lacking}.")
    print(f"{archive.name}: {len(found)} files, {archive.stat().st_size / 1e6:.1f} MB")


def build() -> Path:
    """The wheel, which is built from the source archive."""
    shutil.rmtree(DIST, ignore_errors=True)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", DIST)
    [source], [wheel] = DIST.glob("*.tar.gz"), DIST.glob("*.whl")
    tracked = set(run("git", "ls-files").splitlines())
    with tarfile.open(source) as archive:
        found = {name.split("/", 1)[1] for name in archive.getnames()}
    require_same(source, found - {"PKG-INFO"}, {name for name in tracked if name[:4] != ".ci/"})
    with zipfile.ZipFile(wheel) as archive:
        found = {f"src/{name}" for name in archive.namelist() if ".dist-info/" not in name}
    require_same(wheel, found, {name for name in tracked if name.startswith("src/")})
    return wheel


def use(prefix: Path, home: Path, folder: Path, *, read_only: bool) -> None:
    """Run the demo's jobs and a compiled fit, with nothing of the checkout or of our settings."""
    shutil.copytree(ROOT / "examples", folder)
    env = {"HOME": str(home), "PATH": os.pathsep.join([str(prefix / "bin"), os.defpath])}
    commands = [["python", "-c", UNWRITABLE]] if read_only else []
    commands += [*(["cumulant", *shlex.split(job)] for job in JOBS), ["python", "-c", LARGE_FIT]]
    for command in commands:
        run(*POWERLESS, *command, folder=folder, env=env)
    if lacking := [name for name in OUTPUTS if not (folder / name).exists()]:
        sys.exit(f"the jobs did not write {lacking}")
    print(f"The jobs ran with a {'read-only' if read_only else 'writable'} package and home.")


def check(requirement: str | Path, place: Path) -> None:
    prefix, home = place / "environment", place / "home"
    home.mkdir()
    venv.create(prefix, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin" / "python"]
    # The first run leaves the bytecode of the few modules in use, which is quicker than all.
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
    use(prefix, home, place / "writable", read_only=False)

    # The second must have no cached kernel or list of fonts to fall back on.
    if not (kernels := [*prefix.rglob("*.nb[ic]")]):
        sys.exit("the compiled kernel was not cached")
    for path in kernels:
        path.unlink()
    shutil.rmtree(home)
    home.mkdir()
    run("chmod", "-R", "a-w", prefix, home)
    use(prefix, home, place / "read-only", read_only=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        check(sys.argv[1] if sys.argv[1:] else build(), Path(place))
