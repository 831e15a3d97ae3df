"""The zip keeps the rules of extensions.blender.org, and the build with Dask asks first."""

import ast
import os
import runpy
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import bpy
import pytest

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(bool(bpy.app.binary_path), reason="builds and installs on the bpy module"),
]

IN_BLENDER = {"bpy", "bmesh", "mathutils", "blf", "gpu", "gpu_extras"}
IN_BLENDER |= {"numpy", "zstandard", "charset_normalizer"}
NETWORK = {"http", "ssl", "asyncio", "ftplib", "smtplib", "xmlrpc", "urllib.request", "webbrowser"}
BATCH = """
import os, sys
import bpy, addon_utils
clip, rig, out, address, online = sys.argv[1:]
bpy.context.preferences.system.use_online_access = online == "True"
addon_utils.enable("bl_ext.user_default.posewright", default_set=True)
from bl_ext.user_default.posewright import api
try:
    print("Done:", api.batch(clip, rig, out, format="bvh", scheduler=address).count("done"))
except api.PosewrightError as error:
    print("Refused:", error)
print("Dask loaded:", "distributed" in sys.modules, flush=True)
os._exit(0)
"""


def installed(home, dask):
    """Build the zip, unpack it among the extensions of `home`, and return its folder."""
    pack = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "dev.py"))["pack"]
    scripts = Path(bpy.utils.system_resource("SCRIPTS"))
    pack(sys.executable, scripts / "addons_core/bl_pkg/cli/blender_ext.py", home / "a.zip", dask)
    with zipfile.ZipFile(home / "a.zip") as archive:
        archive.extractall(folder := home / "extensions" / "user_default" / "posewright")
    return folder


def permissions(folder):
    return set(tomllib.loads((folder / "blender_manifest.toml").read_text())["permissions"])


def batch(home, files, address, online):
    words = [files / "walk.bvh", files / "brute.blend", home / "out", address, str(online)]
    environment = os.environ | {"BLENDER_USER_RESOURCES": str(home)}
    return subprocess.check_output(
        [sys.executable, "-c", BATCH, *words], env=environment, text=True
    )


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            yield ast.unparse(node.args[0]).lstrip("f").strip("'")


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed", reason="needs the dependency group 'dask'")
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as made:
        yield made


def test_the_zip_needs_only_blender_and_has_threads_only_in_workers(tmp_path):
    folder, threaded = installed(tmp_path, dask=False), set()
    assert permissions(folder) == {"files", "clipboard"}
    for path in folder.rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        names = set(imports(ast.parse(text)))
        tops = {name.partition(".")[0] for name in names}
        assert tops <= {*sys.stdlib_module_names, *IN_BLENDER, "io_scene_fbx", "posewright"}, path
        assert not (names | tops) & NETWORK, path
        assert "socket" not in tops or text.count("socket.") == text.count("socket.gethostname")
        if tops & {"threading", "_thread", "concurrent", "multiprocessing"}:
            threaded.add(path.name)
    assert threaded == {"answering.py"}


def test_the_zip_says_where_a_scheduler_can_be_used(files, tmp_path, cluster):
    installed(tmp_path, dask=False)
    said = batch(tmp_path, files, cluster.scheduler_address, online=True)
    assert "Refused: This build of the extension has no Dask client" in said
    assert ("Dask loaded: False" in said, (tmp_path / "out").exists()) == (True, False)


def test_the_build_with_dask_needs_online_access(files, tmp_path, cluster):
    assert permissions(installed(tmp_path, dask=True)) == {"files", "clipboard", "network"}
    said = batch(tmp_path, files, cluster.scheduler_address, online=False)
    assert "Refused: Blender's online access is off" in said
    assert ("Dask loaded: False" in said, (tmp_path / "out").exists()) == (True, False)
    assert "Done: 1" in batch(tmp_path, files, cluster.scheduler_address, online=True)
