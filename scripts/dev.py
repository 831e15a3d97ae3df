"""Developer commands. They need only Python 3.8 or later, and install the rest into .dev/.

python3 scripts/dev.py demo [-o DIR]        make the demo scene and its picture
python3 scripts/dev.py test [--bpy 4.2]     run the tests on Blender's bpy module; "none" for core
python3 scripts/dev.py lint                 ruff and mypy
python3 scripts/dev.py zip [--dask]         build the extension into dist/
python3 scripts/dev.py test-program BLENDER install the zip in a real Blender and test it there
python3 scripts/dev.py test-install         install from a wheel and from git, and run each
python3 scripts/dev.py test-windows         test files, batches and libraries on Windows, or in Wine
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
WINE_BPY = "4.5"  # 5.0 maps pictures and uncompressed .blend files in a way that Wine 8 lacks
WINE_NOISE = rb"wine: Read access denied for device .*\n"  # each time that Blender lists the drives
# The tests in tests/blender that depend on the system's files and processes.
WINDOWS_TESTS = (
    "test_batch*.py",
    "test_export*.py",
    "test_files*.py",
    "test_importing.py",
    "test_pose_library*.py",
)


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


def receipt(folder: Path, requirements: object) -> Path:
    """Return the file whose presence says that the requirements are installed in the folder."""
    # On Python 3.11 uv always reinstalls bpy, whose wheels say inside that they are for 3.9.
    # That would take it from under any command that is running.
    wanted = f"{requirements}{PROJECT.read_text()}".encode()
    return folder / f"installed-{hashlib.sha256(wanted).hexdigest()[:12]}"


def environment(folder: Path, python: str | None, *requirements: str | Path) -> Path:
    """Make a virtual environment, once. With no Python of that version, uv downloads one."""
    with installing(folder):
        if not program(folder, "python").exists():
            interpreter = (installed_python(python) or python) if python else sys.executable
            run(uv(), "venv", "--quiet", "--no-project", "--clear", "--python", interpreter, folder)
        if not (done := receipt(folder, requirements)).exists():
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
    if version == max(PYTHON_FOR):  # their tests skip on the others, as once is enough
        wanted += ("--group", "dask", "--group", "ufbx")
    return environment(WORK / f"bpy-{version}", PYTHON_FOR[version], *wanted)


def install_readers() -> None:
    """Install the libraries that check exported files. With no npm, their tests skip."""
    packages = re.findall(r'"(@?[\w/-]+@[\w.-]+)"', PROJECT.read_text())
    with installing(folder := WORK / "readers"):
        if (npm := shutil.which("npm")) and not (done := receipt(folder, packages)).exists():
            folder.mkdir(exist_ok=True)
            quiet = ("--silent", "--no-audit", "--no-fund", "--ignore-scripts")
            run(npm, "install", *quiet, "--prefix", folder, *packages)
            done.touch()


def lint() -> None:
    tools = environment(WORK / "lint", PYTHON_FOR[usual_bpy()], "--group", "lint")
    run(program(tools, "ruff"), "check", ROOT)
    run(program(tools, "ruff"), "format", "--check", ROOT)
    with tempfile.TemporaryDirectory() as folder:
        # mypy takes the package's name from its folder.
        Path(folder, "posewright").symlink_to(ROOT, target_is_directory=True)
        options = ("--config-file", PROJECT, "--cache-dir", WORK / "mypy")
        run(program(tools, "mypy"), *options, "--package", "posewright", cwd=Path(folder))


def pack(python: str | Path, builder: Path, target: Path, dask: bool = False) -> None:
    """Build the extension. With `dask` it has the Dask client, and asks to use the network."""
    build = (python, builder, "build", "--output-filepath", target, "--source-dir")
    if not dask:
        run(*build, ROOT)
        return
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "posewright")
        shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        manifest = source / "blender_manifest.toml"
        text = re.sub(r' *"dask_\*\.py".*\n', "", manifest.read_text())
        network = 'network = "Send a batch to the Dask scheduler that you name"\n'
        manifest.write_text(text.replace("[permissions]\n", f"[permissions]\n{network}"))
        run(*build, source)


def build_zip(dask: bool = False) -> Path:
    """Build the extension with Blender's own builder, which comes with bpy."""
    folder = with_bpy(None)
    builder = next(folder.glob("**/bpy/*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    target = ROOT / "dist" / ("posewright-dask.zip" if dask else "posewright.zip")
    target.parent.mkdir(exist_ok=True)
    pack(program(folder, "python"), builder, target, dask)
    return target


def test_program(blender: str, extra: list[str]) -> None:
    tools, archive = (
        environment(WORK / "program", PYTHON_FOR[usual_bpy()], "--group", "program"),
        build_zip(),
    )
    install_readers()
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


def windows_python(version: str) -> Path:
    """Install a Windows Python with that bpy and the test tools, once, and return its folder."""
    folder, python = WORK / f"windows-{version}" / "python", PYTHON_FOR[version]
    with installing(folder):
        if not (folder / "python.exe").exists():
            if not shutil.which("micromamba"):
                sys.exit(
                    "test-windows needs micromamba, to fetch a Python for Windows. "
                    "Install it as https://mamba.readthedocs.io describes."
                )
            create = ("create", "--yes", "--quiet", "--platform", "win-64", "--prefix", folder)
            channel = ("--override-channels", "--channel", "conda-forge")
            run("micromamba", *create, *channel, f"python={python}")
        wanted = ("--requirements", PROJECT.name, "--group", "test", f"bpy=={version}.*")
        if not (done := receipt(folder, wanted)).exists():
            system = ("--python-platform", "x86_64-pc-windows-msvc", "--python-version", python)
            target = ("--python", sys.executable, "--target", folder / "Lib" / "site-packages")
            run(uv(), "pip", "install", *system, *target, *wanted, cwd=ROOT)
            done.touch()
    return folder


def in_wine(path: Path | str) -> str:
    """Return the name by which a program in Wine knows a path."""
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


def pytest_in_wine(version: str, arguments: list[str]) -> None:
    if not shutil.which("wine"):
        sys.exit("test-windows needs 64-bit Wine. On Debian or Ubuntu: apt install wine wine64")
    python = windows_python(version)
    variables = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    variables.setdefault("WINEDEBUG", "-all")
    variables["WINEPREFIX"] = str(python.with_name("wine"))
    variables["WINEPATH"] = f"{in_wine(python)};{in_wine(python / 'Library' / 'bin')}"
    # No offers to install .NET or a browser, no menu entries and no debugger after a crash.
    # Microsoft's C library, as Wine's own sets no errno for locks.
    variables["WINEDLLOVERRIDES"] = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;ucrtbase=n,b"
    variables["LC_ALL"] = "C.UTF-8"  # Wine spells file names in the locale's encoding
    if corpus := variables.get("POSEWRIGHT_CORPUS"):
        variables["POSEWRIGHT_CORPUS"] = in_wine(corpus)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "posewright").symlink_to(ROOT, target_is_directory=True)
        variables["PYTHONPATH"] = in_wine(folder)
        # Python in Wine cannot start on a standard stream that is a file.
        with subprocess.Popen(
            ["wine", str(python / "python.exe"), "-m", "pytest", *arguments],
            cwd=ROOT,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        ) as process:
            assert process.stdout
            while output := process.stdout.read(4096):
                sys.stdout.buffer.write(re.sub(WINE_NOISE, b"", output))
                sys.stdout.flush()
    sys.exit(process.returncode)


def test_windows(version: str | None, extra: list[str]) -> None:
    """Run WINDOWS_TESTS, or the tests that `extra` names, on the bpy for Windows."""
    paths = " ".join(f"tests/blender/{pattern}" for pattern in WINDOWS_TESTS)
    arguments = ["--override-ini", f"testpaths={paths}", *extra]
    if sys.platform == "win32":
        run(program(with_bpy(version), "pytest"), *arguments, cwd=ROOT)
    else:
        pytest_in_wine(version or WINE_BPY, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = ["demo", "test", "lint", "zip", "test-program", "test-install", "test-windows"]
    parser.add_argument("command", choices=commands)
    parser.add_argument("--bpy", choices=[*PYTHON_FOR, "none"], help="which Blender to use")
    parser.add_argument("--dask", action="store_true", help="zip: keep the client for --scheduler")
    options, extra = parser.parse_known_args()
    if options.command == "demo":
        run(program(with_bpy(options.bpy), "posewright"), "demo", *extra)
    elif options.command == "test":
        if options.bpy != "none":
            install_readers()
        run(program(with_bpy(options.bpy), "pytest"), *extra, cwd=ROOT)
    elif options.command == "test-windows":
        if options.bpy == "none":
            parser.error("test-windows needs a version of bpy")
        test_windows(options.bpy, extra)
    elif options.command == "test-program":
        test_program(extra[0] if extra else "blender", extra[1:])
    elif options.command == "zip":
        build_zip(options.dask)
    else:
        {"lint": lint, "test-install": test_install}[options.command]()


if __name__ == "__main__":
    main()
