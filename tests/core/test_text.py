import subprocess
import sys

import pytest
from bvh_samples import CLEAN

from posewright.bridge.system.text import decode
from posewright.core.errors import PosewrightError


@pytest.mark.parametrize("name", ["Tête", "Säär", "°½", "頭", "腕_L", "머리", "Głowa", "💀"])
@pytest.mark.parametrize("around", ['rig="Spine"', CLEAN], ids=["one line", "bvh"])
def test_utf_8_with_one_foreign_name_is_utf_8(around, name):
    text = around.replace("Spine", name)
    assert decode(text.encode()) == text


def test_bytes_that_fit_no_encoding_are_refused():
    with pytest.raises(PosewrightError, match="save it as UTF-8"):
        decode(b"HIERARCHY \x81\x20\x81")


def test_recipes_are_read_without_blender():
    code = "import sys, posewright.cli.recipes; sys.exit('bpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
