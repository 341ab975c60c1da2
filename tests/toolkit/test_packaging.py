import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT

import neuromata as nm

FOLDERS = {"toolkit": "", "automata": "automata/", "neural": "neural/", "compile": "compile/"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-P", "-m", "build", "--wheel", "--no-isolation"],
        cwd=source,
        check=True,
        capture_output=True,
    )
    return zipfile.ZipFile(next(source.glob("dist/*.whl")))


def test_the_wheel_holds_the_tree_and_no_other_top_level_name(wheel):
    tree = {
        f"neuromata/{place}{path.relative_to(ROOT / folder).as_posix()}"
        for folder, place in FOLDERS.items()
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".pyi", ".typed", ".css", ".html", ".js")
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == tree


def test_it_runs_beside_automata_lib_with_nowhere_to_cache(wheel, tmp_path):
    """Files where the cache folders would go stop even a privileged user from writing there."""
    wheel.extractall(site := tmp_path / "site")
    for folder in [path for path in site.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    (blocked := tmp_path / "blocked").touch()
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(site), "HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    program = (
        "import automata.fa.dfa, neuromata; from neuromata.cli.main import main\n"
        f"assert neuromata.__file__.startswith({str(site)!r}); main()"
    )
    nm.save_network(nm.compile_machine(nm.named_machine("parity")), tmp_path / "n.safetensors")
    command = [sys.executable, "-c", program, "run", "n.safetensors", "0110"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    assert (done.stdout, done.stderr) == (
        "accept\n",
        "compiling kernels that this job is the first to use\n",
    )


def test_every_public_name_loads_and_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in nm.__all__:
        assert getattr(nm, name) is not None
        assert f"`{name}" in reference
