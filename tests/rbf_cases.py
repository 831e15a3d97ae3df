"""Pose drivers to test with: RigLogic's published vectors, and random set-ups."""

import json
import re

import numpy as np

from posewright.core.pose_driver.settings import DISTANCES, FUNCTIONS


def vectors(corpus):
    """For each case: settings, target quaternions, inputs and expected weights."""
    for case in json.loads((corpus / "other/riglogic_rbf_vectors.json").read_text())["cases"]:
        settings = {
            k: re.sub(r"(?<=.)([A-Z])", r"_\1", case[k]).upper()
            for k in ("solver", "distance", "function")
        }
        settings |= {
            "twist_axis": case["twist_axis"],
            "threshold": case["weight_threshold"],
            "radius": case["radius"],
        }
        settings["normalize"] = "ALWAYS" if case["normalize"] == "AlwaysNormalize" else "ABOVE_ONE"
        inputs, expected = (
            [sample[k] for sample in case["samples"]] for k in ("input", "expected")
        )
        rotations = (
            np.roll(np.array(each, float), 1, axis=1) for each in (case["targets"], inputs)
        )
        yield (
            settings,
            *(q / np.linalg.norm(q, axis=1, keepdims=True) for q in rotations),
            np.array(expected),
        )


def random_setup(seed):
    """Settings for a driver and for each target. Each option comes round as the seed counts up."""
    rng = np.random.default_rng(seed)
    additive, functions = seed % 2, list(FUNCTIONS)
    settings = {
        "solver": "ADDITIVE" if additive else "INTERPOLATIVE",
        "function": functions[seed % 5],
        "distance": list(DISTANCES)[seed // 2 % 4],
        "normalize": ["ABOVE_ONE", "ALWAYS", "WITHIN_MEDIAN", "NONE"][seed // 8 % 4],
        "space": ["REFERENCE", "LOCAL", "EVAL"][seed % 3],
        "read": "TRANSLATION" if seed % 7 == 6 else "ROTATION",
        "twist_axis": str(rng.choice(list("XYZ"))),
        "radius": float(rng.uniform(0.8, 2)) if rng.integers(2) else None,
        "median": rng.normal(scale=0.2, size=3).tolist(),
        "median_min": 0.3,
        "median_max": 1.6,
        "threshold": float(rng.choice([0.0, 1e-4, 0.05])),
    }
    targets = [
        {
            "gain": float(rng.uniform(0.5, 1.5)),
            "scale": float(rng.uniform(0.6, 1.5)),
            "function": str(rng.choice(["DEFAULT", *functions])),
            "distance": str(rng.choice(["DEFAULT", *DISTANCES])),
            "curve": [(0, 0), (0.3, float(rng.uniform())), (1, 1)] if rng.integers(2) else [],
        }
        for _ in range(30 if seed % 20 == 0 else int(rng.integers(1, 7)))
    ]
    return settings, targets, int(rng.integers(1, 4))
