import importlib
import os
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

import pytest

INSTALLED = "bl_ext.user_default.posewright"

if find_spec("bpy") is None:
    collect_ignore = ["blender"]
elif INSTALLED in sys.modules:
    # Inside the real program: test the installed zip under the package's plain name.
    for name, module in list(sys.modules.items()):
        if name.startswith(INSTALLED):
            sys.modules["posewright" + name.removeprefix(INSTALLED)] = module
else:
    importlib.import_module("posewright").register()


@pytest.fixture(scope="session", autouse=True)
def library_cache(tmp_path_factory):
    """Keep analysed clips out of the user's own folder."""
    os.environ["POSEWRIGHT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("POSEWRIGHT_CORPUS")
    if not folder:
        pytest.skip("POSEWRIGHT_CORPUS does not name a folder of rigs and clips")
    return Path(folder).absolute()


def pytest_addoption(parser):
    parser.addoption("--half", type=int, choices=[1, 2], help="run only this half of the tests")
    parser.addoption("--quarter", type=int, choices=[1, 2, 3, 4], help="or only this quarter")


def pytest_collection_modifyitems(config, items):
    half, quarter = config.getoption("half"), config.getoption("quarter")

    def runs(item):
        # By name, so that adding a test moves no other to the other half.
        ours = zlib.crc32(item.nodeid.encode()) % (2 if half else 4) + 1 == (half or quarter)
        return ours or any(map(item.get_closest_marker, ("program", "both_halves")))

    if half or quarter:
        config.hook.pytest_deselected(items=[item for item in items if not runs(item)])
        items[:] = filter(runs, items)


def pytest_runtest_setup(item):
    if item.get_closest_marker("program") and not sys.modules["bpy"].app.binary_path:
        pytest.skip("needs the Blender program")


def pytest_sessionfinish(session, exitstatus):
    session.config.exit_code = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """The bpy module can hang or crash while it shuts down."""
    if "bpy" in sys.modules and INSTALLED not in sys.modules and hasattr(config, "exit_code"):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(config.exit_code)
