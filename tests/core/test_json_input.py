import json
import re

import pytest

from posewright.bridge.system.text import decode_lines
from posewright.core import limits
from posewright.core.errors import PosewrightError
from posewright.core.pose_driver import file_format
from posewright.core.retarget import map_format

MAP = """{"format": "posewright-map", "version": 1,
"chains": [{"name": "head", "source": "NAME", "target": "a \\" { NaN",
"weight": 0.5}]}
"""
DRIVERS = f"""{{"format": "{file_format.FORMAT}", "version": 1,
"drivers": [{{"name": "elbow", "sources": ["NAME"], "targets": [{{"name": "bent",
"outputs": [{{"shape_key": "Bulge", "value": 0.5}}]}}]}}]}}
"""
READERS = {
    "map": (MAP, lambda data: map_format.loads(decode_lines(data)).chains[0].source[0]),
    "drivers": (DRIVERS, lambda data: file_format.loads(decode_lines(data), str)[0].sources[0]),
}


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("utf-8-sig", "頭"),
        ("utf-16", "頭"),
        ("utf-16-be", "頭"),
        ("cp932", "表示枠"),
        ("cp1252", "Tête"),
    ],
)
def test_encodings_and_line_ends(kind, line_end, encoding, name):
    text, first_bone = READERS[kind]
    assert first_bone(text.replace("NAME", name).replace("\n", line_end).encode(encoding)) == name


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.5", "NaN", "it has NaN where a number should be"),
        ("0.5", "-Infinity", "it has -Infinity where a number should be"),
        ("0.5", "1e999", "must be"),
        ("0.5", "1" + "0" * 400, "must be"),
        ("0.5", "0,5", "line 3 .* Write decimals with a point"),
        ("0.5", "0.5,", "line 3 .* Take out the comma"),
        ("0.5", "0.5 // half", "line 3 .* Take out the comment"),
        ("0.5", '0.5, "colour": 1', "unknown key 'colour'"),
        ("0.5", "[" * 100_000, "another kind of file|not valid JSON"),
        ('"NAME"', "'NAME'", "line 2 .* straight double quotes"),
        ("NAME", r"\\ud800", r"the name '\\ud800' has a character"),
        ("NAME", r"a\\u0000", r"the name 'a\\x00' has a character"),
        ('"name"', '"name": "x", "name"', "it repeats the key 'name'"),
        ("0.5.*", "0.5", "It is cut off"),
        ("(?s).+", " ", "it is empty"),
    ],
    ids=lambda value: value[:24],
)
def test_slips_are_named(kind, old, new, message):
    text, first_bone = READERS[kind]
    with pytest.raises(PosewrightError, match=message):
        first_bone(re.sub(old, new, text, count=1).encode())


def test_too_many_targets():
    document = json.loads(DRIVERS)
    document["drivers"][0]["targets"] *= limits.MOST_TARGETS + 1
    with pytest.raises(PosewrightError, match="'elbow' has more than 256 targets"):
        file_format.loads(json.dumps(document), str)
