import json
import math

import pytest

from posewright.bridge.system.text import decode_lines
from posewright.core.errors import PosewrightError
from posewright.core.retarget import map_format
from posewright.core.retarget.chains import BoneMap, Chain
from posewright.core.settings import ChainSettings

# A version 1 file, which every later release must read like this.
VERSION_1 = """{
  "format": "posewright-map", "version": 1,
  "chains": [
    {"name": "hips", "source": "Hips", "target": "骨盤"},
    {"name": "arm.L", "source": ["a", "c"], "target": ["x", "z"],
     "rotation": "ONE_TO_ONE", "translation": "STRETCH", "weight": 0.5, "ik": 1}
  ],
  "offsets": {"head": [90, 0, 0]}
}"""
EXPECTED = BoneMap(
    [
        Chain(
            "hips", ("Hips", "Hips"), ("骨盤", "骨盤"), ChainSettings(translation="SCALED", lod=7)
        ),
        Chain("arm.L", ("a", "c"), ("x", "z"), ChainSettings("ONE_TO_ONE", "STRETCH", 0.5, 1)),
    ],
    {"head": (math.pi / 2, 0, 0)},
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1(encoding):
    assert (
        map_format.loads(decode_lines(VERSION_1.replace("\n", "\r\n").encode(encoding))) == EXPECTED
    )


@pytest.mark.parametrize("bone_map", [EXPECTED, BoneMap(None, EXPECTED.offsets)])
def test_round_trip(bone_map):
    assert map_format.loads(map_format.dumps(bone_map)) == bone_map


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Update Posewright"),
        ({"version": "1"}, "whole number"),
        ({"format": "other"}, "another kind of file"),
        ({"chain": []}, "unknown key 'chain'. Did you mean 'chains'"),
        ({"chains": {}}, "must be a list"),
        ({"chains": [3]}, "chain 1 needs"),
        ({"chains": [{"name": "a", "source": "b"}]}, "in chain 'a', \"target\" must be"),
        ({"chains": [{"name": "a", "source": "b", "target": "c", "weight": 2}]}, "from 0 to 1"),
        ({"chains": [{"name": "a", "source": "b", "target": "c", "rotation": []}]}, "one of"),
        ({"offsets": {"head": [1, 2, "3"]}}, "offset of 'head'"),
    ],
)
def test_bad_maps(change, message):
    with pytest.raises(PosewrightError, match=message):
        map_format.loads(json.dumps(json.loads(VERSION_1) | change))


def test_broken_json_names_the_line():
    with pytest.raises(PosewrightError, match="line 4"):
        map_format.loads(VERSION_1.replace('"Hips"', "Hips"))


def test_a_part_is_known_whatever_its_case_and_spaces():
    chains = [{"name": name, "source": "a", "target": "b"} for name in ("Leg.l", " hips ")]
    text = json.dumps({"format": "posewright-map", "version": 1, "chains": chains})
    found = map_format.loads(text).chains
    assert [(c.name, c.settings.ik) for c in found] == [("leg.L", 1), ("hips", 0)]
