import os

import pytest
from test_window import tour

pytestmark = [
    pytest.mark.program,
    pytest.mark.skipif(not os.environ.get("DISPLAY"), reason="needs a display"),
]


def test_driving_and_recording_in_a_real_window(tmp_path):
    found = tour("window_drive.py", 1000, tmp_path)
    assert found.pop("clips") == ["Idle", "Walk", "Run", "Idle"]
    assert len(found) == 12
    assert [name for name, passed in found.items() if passed is not True] == []
