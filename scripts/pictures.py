# /// script
# requires-python = ">=3.11"
# dependencies = ["pillow>=10"]
# ///
"""Remake docs/images with the Blender program.

xvfb-run -a uv run --no-sync scripts/pictures.py BLENDER [NAME...]

Screenshots need an X display of at least 1280 by 1024, and ImageMagick's `import`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageFilter  # type: ignore[import-not-found]

ROOT = Path(__file__).resolve().parent.parent
EXTENSION = "bl_ext.user_default.posewright"
WIDTH = 1100
HEIGHTS = {  # of the window for each scene of pictures_window.py
    "retarget-panel": 800,
    "warp-panel": 900,
    "sequence-panel": 760,
    "move-panel": 710,
    "layers-panel": 720,
    "clean-up-panel": 760,
    "poses-panel": 640,
    "drivers-panel": 830,
    "follow-panel": 780,
    "batch-panel": 700,
    "export-panel": 800,
}
SET_UP = f"""import bpy
bpy.ops.preferences.addon_enable(module="{EXTENSION}")
bpy.context.preferences.view.show_splash = False
bpy.ops.wm.save_userpref()
"""


def run(blender: str, folder: Path, *arguments: str | Path) -> None:
    """With preferences of its own, which leave the user's alone."""
    variables = {**os.environ, "BLENDER_USER_RESOURCES": str(folder / "home")}
    done = subprocess.run(
        [blender, "--python-exit-code", "1", *arguments],
        cwd=folder,
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    if done.returncode or "Traceback" in done.stdout:
        sys.exit(f"{done.stdout}\nBlender failed, with exit code {done.returncode}.")


def keep(picture: Path, *, grainy: bool = False) -> None:
    """With a palette, and without a render's grain, which does not compress."""
    image = Image.open(picture).convert("RGB")
    if grainy:
        image = image.filter(ImageFilter.MedianFilter(3))
    target = ROOT / "docs" / "images" / picture.name
    image.quantize(128 if grainy else 256, Image.Quantize.MAXCOVERAGE, kmeans=1000).save(
        target, optimize=True
    )
    print(f"Wrote {target.relative_to(ROOT)}, {target.stat().st_size // 1000} kB", flush=True)


def main() -> None:
    known = ["demo", *HEIGHTS]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("blender", metavar="BLENDER", help="the program")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(known)} (all)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no picture '{unknown[0]}'; use {', '.join(known)}")
    if not (found := shutil.which(options.blender)):
        parser.error(f"'{options.blender}' is not a program")
    names, blender = options.names or known, str(Path(found).absolute())
    if not os.environ.get("DISPLAY") and names != ["demo"]:
        parser.error("screenshots need a display; run this under xvfb-run")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        extension = folder / "home" / "extensions" / "user_default" / "posewright"
        shutil.copytree(ROOT, extension, ignore=shutil.ignore_patterns(".*", "docs", "tests"))
        run(blender, folder, "--background", "--python-expr", SET_UP)
        for name in names:
            if name == "demo":
                run(blender, folder, "--command", "posewright", "demo", "-o", "demo")
                for picture in sorted(folder.glob("demo/*.png")):
                    keep(picture, grainy=picture.stem == "hills")
                continue
            window = ["--window-geometry", "0", "0", str(WIDTH), str(HEIGHTS[name])]
            script, picture = extension / "scripts" / "pictures_window.py", folder / f"{name}.png"
            run(
                blender,
                folder,
                *window,
                "--enable-event-simulate",
                "--python",
                script,
                "--",
                picture,
            )
            keep(picture)


if __name__ == "__main__":
    main()
