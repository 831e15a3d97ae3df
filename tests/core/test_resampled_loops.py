"""A cycle stays a cycle at any frame rate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from posewright.core.retarget.source import analyse_source
from posewright.core.stack.recipe import Recipe
from posewright.services.demo.walk import CYCLE
from support import WALK

ENDINGS = {
    "repeats the first frame": np.arange(CYCLE + 1.0),
    "falls a little short of it": np.linspace(0, CYCLE - 0.3, CYCLE + 1),
    "leads into it": np.arange(float(CYCLE)),
}


@pytest.mark.parametrize("fps", [24.0, 50.0, 120.0])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_resampled_cycle_loops_and_keeps_its_stride(ending, fps):
    source = analyse_source(WALK.at(ENDINGS[ending]), Recipe(fps=fps).retarget_options)
    period, hips = source.time_filter.period, source.body.hips
    assert period == len(source.clip) - (ending != "leads into it")
    stride = source.time_filter.diff(source.clip.positions[:, hips])[:period].sum(axis=0)
    assert_allclose(stride, WALK.positions[CYCLE, hips] - WALK.positions[0, hips], atol=0.02)
