import json
import shutil
import subprocess
import tomllib

import pytest

from support.launcher import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("scoring", PROJECT["dependencies"]), ("training", PROJECT["optional-dependencies"]["train"])],
)
def test_slicer_installs_the_packages_that_pip_would(name, expected):
    lines = (ROOT / "BAPLScorer" / "Resources" / f"BAPL-{name}-requirements.txt").read_text().splitlines()
    assert [line for line in lines if not line.startswith("#")] == expected


def shipped(module, folder):
    if not shutil.which("cmake"):
        pytest.skip("cmake is not installed")
    script = folder / "list.cmake"
    script.write_text(
        f'include("{ROOT.as_posix()}/Resources/ModuleFiles.cmake")\n'
        f'bapl_module_files("{ROOT.as_posix()}/{module}" scripts resources)\n'
        'message("${scripts};${resources}")\n',
        encoding="utf-8",
    )
    listed = subprocess.run(["cmake", "-P", script], capture_output=True, text=True, check=True).stderr
    return set(listed.strip().split(";"))


@pytest.mark.parametrize("module", ["BAPLScorer", "BAPLTrainer"])
def test_cmake_ships_every_file_of_a_module_and_no_cache(module, tmp_path):
    files = [path.relative_to(ROOT / module) for path in (ROOT / module).rglob("*") if path.is_file()]
    expected = {
        path.as_posix()
        for path in files
        if not any(part.startswith((".", "__pycache__")) or part.endswith(".egg-info") for part in path.parts)
    }
    assert shipped(module, tmp_path) == expected - {"CMakeLists.txt"}
    # Slicer runs every script that lies directly in a module's folder.
    assert [path.name for path in (ROOT / module).glob("*.py")] == [f"{module}.py"]


def test_the_two_modules_can_be_installed_into_one_folder(tmp_path):
    assert not shipped("BAPLScorer", tmp_path) & shipped("BAPLTrainer", tmp_path)


def test_the_index_entry_is_named_after_the_project_and_its_pictures_exist():
    cmake = (ROOT / "CMakeLists.txt").read_text()
    entry = json.loads((ROOT / "Resources" / "BAPL.json").read_text())
    assert "project(BAPL)" in cmake
    assert {"$schema", "category", "scm_url", "scm_revision"} <= entry.keys()
    pictures = [line.partition("${revision}/")[2].rstrip('")') for line in cmake.splitlines() if "${revision}/" in line]
    assert [(ROOT / picture).is_file() for picture in pictures] == [True, True]
