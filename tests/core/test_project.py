"""Rules that the tree keeps."""

import ast
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import posewright
from posewright.core import limits

ROOT = Path(__file__).parents[2]
MAY_IMPORT = {
    "core": set(),
    "bridge": {"core"},
    "properties": {"core"},
    "services": {"properties", "bridge", "core"},
    "api": {"services", "properties", "bridge", "core"},
    "operators": {"api", "services", "properties", "bridge", "core"},
    "panels": {"operators", "api", "services", "properties", "bridge", "core"},
    "cli": {"api", "services", "bridge", "core"},
}
# Each may import these, and all that they may.
CORE_MAY_IMPORT = {
    "errors": (),
    "limits": ("errors",),
    "settings": ("errors",),
    "math": (),
    "anim": ("math", "limits"),
    "formats": ("anim",),
    "rig": ("anim",),
    "analysis": ("rig",),
    "controls": ("rig", "settings"),
    "pose_driver": ("rig", "formats", "settings"),
    "skin": ("analysis",),
    "ik": ("skin",),
    "steps": ("ik", "settings"),
    "cleanup": ("ik", "settings"),
    "retarget": ("cleanup", "formats"),
    "sequence": ("steps", "retarget"),
    "correctives": ("pose_driver",),
    "reduce": ("analysis", "settings"),
    "matching": ("sequence",),
    "export": ("analysis", "formats", "settings"),
    "stack": ("matching", "controls", "export"),
    "follow": ("stack",),
    "poses": ("stack",),
}
BLENDER = {"bpy", "bmesh", "mathutils", "blf", "gpu", "gpu_extras", "zstandard"}


def imports(path):
    """Top-level modules, and the project's own layers."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level in (0, len(package) + 1):
            yield from [node.module.split(".")[0]] if node.module else (a.name for a in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    allowed = {*sys.stdlib_module_names, "numpy", "__version__", *MAY_IMPORT[layer]}
    allowed |= set() if layer in ("core", "cli") else BLENDER
    allowed |= {"charset_normalizer"} if layer == "bridge" else set()
    for path in (ROOT / layer).rglob("*.py"):
        assert set(imports(path)) <= allowed, path


def core_imports(path):
    """The folders and root modules of core that a module of core imports."""
    package = path.relative_to(ROOT / "core").parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == len(package) + 1:
            yield from [node.module.split(".")[0]] if node.module else (a.name for a in node.names)


def test_imports_run_one_way_within_the_core():
    parts = {p.relative_to(ROOT / "core").parts[0] for p in (ROOT / "core").rglob("*.py")}
    assert {part.removesuffix(".py") for part in parts} == {"__init__", *CORE_MAY_IMPORT}
    below = {}
    for part, direct in CORE_MAY_IMPORT.items():  # a KeyError here means a loop in the table
        below[part] = {*direct, *(each for name in direct for each in below[name])}
        for path in (*ROOT.glob(f"core/{part}/**/*.py"), *ROOT.glob(f"core/{part}.py")):
            assert set(core_imports(path)) <= below[part], path


def test_version_checks_stay_in_the_bridge():
    for layer in MAY_IMPORT.keys() - {"bridge"}:
        for path in (ROOT / layer).rglob("*.py"):
            assert "app.version" not in path.read_text(encoding="utf-8"), path


def test_the_core_loads_without_blender():
    code = "import sys, posewright.core.stack.run; sys.exit('bpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_manifest_and_the_package_agree():
    manifest, project = (
        tomllib.loads((ROOT / n).read_text()) for n in ("blender_manifest.toml", "pyproject.toml")
    )
    assert manifest["version"] == posewright.__version__
    folders = (
        p.parent.relative_to(ROOT)
        for layer in MAY_IMPORT
        for p in (ROOT / layer).rglob("__init__.py")
    )
    packages = {"posewright", *(".".join(("posewright", *folder.parts)) for folder in folders)}
    assert set(project["tool"]["setuptools"]["packages"]) == packages


def test_no_documented_command_reinstalls_bpy():
    """Without --no-sync, uv replaces bpy on every run on Python 3.11."""
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("scripts/*.py")):
        text = path.read_text(encoding="utf-8")
        assert text.count("uv run ") == text.count("uv run --no-sync "), path


def test_the_settings_page_is_current():
    made = runpy.run_path(str(ROOT / "scripts" / "settings_page.py"))
    assert made["PAGE"].read_text(encoding="utf-8") == made["page"]()


def test_the_files_page_states_every_limit():
    table = (ROOT / "docs" / "files.md").read_text(encoding="utf-8").partition("| At most |")[2]
    stated = [row.split("|")[2].strip() for row in table.strip().splitlines()[1:]]
    assert stated == [f"{most:,}" for name, most in vars(limits).items() if name[:5] == "MOST_"]
