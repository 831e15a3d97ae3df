"""Developer commands. They need only Python 3.8 or later, and install the rest into .dev/.

python3 scripts/dev.py demo [-o DIR]        make the demo scene and its picture
python3 scripts/dev.py test [--bpy 4.2]     run the tests on Blender's bpy module; "none" for core
python3 scripts/dev.py lint                 ruff and mypy
python3 scripts/dev.py zip                  build the extension into dist/
python3 scripts/dev.py test-program BLENDER install the zip in a real Blender and test it there
python3 scripts/dev.py test-install         install from a wheel and from git, and run each
"""

from __future__ import annotations

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / ".dev"
PROJECT = ROOT / "pyproject.toml"
# Each bpy is built for one version of Python.
PYTHON_FOR = {"4.2": "3.11", "4.5": "3.11", "5.0": "3.11", "5.2": "3.13", "5.3": "3.13"}


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> None:
    code = subprocess.call(
        [str(word) for word in command], cwd=cwd, env={**os.environ, **variables}
    )
    if code:
        sys.exit(code)


def program(environment: Path, name: str) -> Path:
    return environment / (f"Scripts/{name}.exe" if os.name == "nt" else f"bin/{name}")


@contextmanager
def installing(folder: Path) -> Iterator[None]:
    """Wait for any other command that is installing into the folder. Windows does not wait."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def uv() -> str:
    """Return the path of the pinned version of uv, whatever else is installed."""
    pin = re.findall(r"uv==[\d.]+", PROJECT.read_text())[0]
    folder = WORK / pin.replace("==", "-")
    with installing(folder):
        if not shutil.which("uv", path=str(folder / "bin")):
            pip = (sys.executable, "-m", "pip")
            run(*pip, "install", "--quiet", "--upgrade", "--target", folder, pin)
    return str(shutil.which("uv", path=str(folder / "bin")))


def installed_python(version: str) -> str | None:
    """Find an installed Python. uv misses those that pyenv has and is not using."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for path in sorted(pyenv.glob(f"versions/{version}.*/bin/python")):
        return str(path)
    found = subprocess.run(
        [uv(), "python", "find", "--system", version], capture_output=True, text=True
    )
    return None if found.returncode else found.stdout.strip()


def environment(folder: Path, python: str | None, *requirements: str | Path) -> Path:
    """Make a virtual environment, once. With no Python of that version, uv downloads one."""
    with installing(folder):
        if not program(folder, "python").exists():
            interpreter = (installed_python(python) or python) if python else sys.executable
            run(uv(), "venv", "--quiet", "--no-project", "--clear", "--python", interpreter, folder)
        # On Python 3.11 uv always reinstalls bpy, whose wheels say inside that they are for 3.9.
        # That would take it from under any command that is running.
        wanted = f"{requirements}{PROJECT.read_text()}".encode()
        if not (done := folder / f"installed-{hashlib.sha256(wanted).hexdigest()[:12]}").exists():
            target = ("--python", program(folder, "python"))
            run(uv(), "pip", "install", "--compile-bytecode", *target, *requirements, cwd=ROOT)
            done.touch()
    return folder


def usual_bpy() -> str:
    """Choose the newest bpy that needs no download of Python."""
    return "5.0" if installed_python("3.11") and not installed_python("3.13") else "5.3"


def with_bpy(version: str | None) -> Path:
    version = version or usual_bpy()
    if version == "none":
        needed = ("--group", "test", "numpy", "charset-normalizer")
        folder = environment(WORK / "core", PYTHON_FOR[usual_bpy()], *needed)
        return environment(folder, None, "--no-deps", "--editable", ROOT)
    wanted: tuple[str | Path, ...] = ("--editable", ROOT, "--group", "test", f"bpy=={version}.*")
    if version == max(PYTHON_FOR):  # Dask's tests skip on the others, as once is enough
        wanted += ("--group", "dask")
    return environment(WORK / f"bpy-{version}", PYTHON_FOR[version], *wanted)


def lint() -> None:
    tools = environment(WORK / "lint", PYTHON_FOR[usual_bpy()], "--group", "lint")
    run(program(tools, "ruff"), "check", ROOT)
    run(program(tools, "ruff"), "format", "--check", ROOT)
    with tempfile.TemporaryDirectory() as folder:
        # mypy takes the package's name from its folder.
        Path(folder, "posewright").symlink_to(ROOT, target_is_directory=True)
        options = ("--config-file", PROJECT, "--cache-dir", WORK / "mypy")
        run(program(tools, "mypy"), *options, "--package", "posewright", cwd=Path(folder))


def build_zip() -> Path:
    """Build the extension with Blender's own builder, which comes with bpy."""
    folder = with_bpy(None)
    builder = next(folder.glob("**/bpy/*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    target = ROOT / "dist" / "posewright.zip"
    target.parent.mkdir(exist_ok=True)
    run(
        program(folder, "python"),
        builder,
        "build",
        "--source-dir",
        ROOT,
        "--output-filepath",
        target,
    )
    return target


def test_program(blender: str, extra: list[str]) -> None:
    tools, archive = (
        environment(WORK / "program", PYTHON_FOR[usual_bpy()], "--group", "program"),
        build_zip(),
    )
    blender = str(Path(shutil.which(blender) or blender).absolute())
    with tempfile.TemporaryDirectory() as home:
        os.environ["BLENDER_USER_RESOURCES"] = home
        run(blender, "--command", "extension", "validate", archive, cwd=ROOT)
        install = ("install-file", "--repo", "user_default", "--enable", archive)
        run(blender, "--command", "extension", *install, cwd=ROOT)
        tests = ("--ignore", "tests/core", *extra)
        run(program(tools, "pytest"), "--blender-executable", blender, *tests, cwd=ROOT)


def test_install() -> None:
    """Install a wheel and the last commit away from the checkout, and run each."""
    with tempfile.TemporaryDirectory() as name:
        folder, corpus = Path(name), os.environ.get("POSEWRIGHT_CORPUS")
        run(uv(), "build", "--quiet", "--out-dir", folder, ROOT)
        sources = {"wheel": str(next(folder.glob("*.whl"))), "git": f"git+{ROOT.as_uri()}"}
        for kind, source in sources.items():
            command = program(
                environment(folder / kind, PYTHON_FOR[usual_bpy()], source), "posewright"
            )
            if corpus:
                files = [Path(corpus, "clips/accad_walk.bvh"), Path(corpus, "rigs/banana.vrm")]
                run(
                    command,
                    "retarget",
                    *(f.resolve() for f in files),
                    "-o",
                    f"{kind}.glb",
                    cwd=folder,
                )
            else:
                run(command, "demo", cwd=folder)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "command", choices=["demo", "test", "lint", "zip", "test-program", "test-install"]
    )
    parser.add_argument("--bpy", choices=[*PYTHON_FOR, "none"], help="which Blender to use")
    options, extra = parser.parse_known_args()
    if options.command == "demo":
        run(program(with_bpy(options.bpy), "posewright"), "demo", *extra)
    elif options.command == "test":
        run(program(with_bpy(options.bpy), "pytest"), *extra, cwd=ROOT)
    elif options.command == "test-program":
        test_program(extra[0] if extra else "blender", extra[1:])
    else:
        {"lint": lint, "zip": build_zip, "test-install": test_install}[options.command]()


if __name__ == "__main__":
    main()
