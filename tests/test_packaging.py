"""The wheel holds the whole tree, and works outside the checkout."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.conftest import ROOT

FOLDERS = {
    "sharder": "sharder",
    "validators": "sharder/validators",
    "benchmark": "sharder/benchmark",
    "data/raw/starter": "sharder/starter",
}
# Tables are checked without the models, which take long to load.
SCRIPT = """
import sharder as s
built = s.build(s.BuildOptions("totto", starter=True))
run = s.evaluate(s.Experiment([built.path], ["python:builtins:str"], settings=["sharded"], runs=1))
print(s.__file__, built.passed, run.finished)
"""


def test_a_clone_without_symlinks_builds_a_whole_wheel():
    def leave_out(folder, names):
        return [name for name in names if name == "__pycache__" or Path(folder, name).is_symlink()]

    expected = set()
    for folder, installed in FOLDERS.items():
        copy = shutil.copytree(ROOT / folder, Path("clone", folder), ignore=leave_out)
        expected |= {f"{installed}/{p.relative_to(copy)}" for p in copy.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "clone")
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        "dist",
        "clone",
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall("site")
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd="site", text=True)
    file, kept, played = printed.split()
    assert Path(file).resolve().is_relative_to(Path("site").resolve())
    assert int(kept) == int(played) >= 3
