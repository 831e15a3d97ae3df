import importlib
import os
import sys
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


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("POSEWRIGHT_CORPUS")
    if not folder:
        pytest.skip("POSEWRIGHT_CORPUS does not name a folder of rigs and clips")
    return Path(folder).absolute()


def pytest_sessionfinish(session, exitstatus):
    session.config.exit_code = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """The bpy module can hang or crash while it shuts down."""
    if "bpy" in sys.modules and INSTALLED not in sys.modules and hasattr(config, "exit_code"):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(config.exit_code)
