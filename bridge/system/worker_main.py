"""The script that a worker process starts with, in Blender or on the bpy module.

Its last argument names the module of this package whose `serve` answers the requests.
"""

import importlib.util
import sys
from pathlib import Path


def main() -> None:
    # By path, so that it is the same copy as the parent's, be that an extension or a checkout.
    spec = importlib.util.spec_from_file_location(
        "posewright", Path(__file__).parents[2] / "__init__.py"
    )
    assert spec and spec.loader
    package = sys.modules["posewright"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    package.register()
    importlib.import_module(f"posewright.{sys.argv[-1]}").serve()


if __name__ == "__main__":
    main()
