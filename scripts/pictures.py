# /// script
# requires-python = ">=3.11"
# dependencies = ["pillow>=10.1"]
# ///
"""Remake docs/images with the Blender program.

xvfb-run -a uv run --no-sync scripts/pictures.py BLENDER [NAME...]

Screenshots need an X display of at least 1280 by 1024, and ImageMagick's `import`. The scenes of
scripts/gallery need OpenGL, which Mesa's software renderer gives.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageFont  # type: ignore[import-not-found]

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
    "poses-panel": 760,
    "pose-library-panel": 760,
    "drivers-panel": 830,
    "follow-panel": 780,
    "batch-panel": 700,
    "export-panel": 800,
}
GALLERY = {  # the scenes in each module of scripts/gallery
    "parade": ["demo-gif"],
    "retargets": [
        "bodies",
        "parts",
        "clean-up",
        "body-contact",
        "control-rigs",
        "hands-and-animals",
    ],
    "shots": ["motion-matching", "drive", "marks", "sequences"],
    "edits": ["time", "layers", "reduce-keys", "snippets"],
    "skin": ["correctives", "pose-drivers", "generate-correctives", "pose-driver-connect"],
    "files": ["export", "batch"],
    "walk_throughs": ["walk-capture", "walk-shot", "walk-game"],
}
MODULES = {name: module for module, names in GALLERY.items() for name in names}
# The scenes and the tests' generators import the project as `posewright`.
RENDER = """import sys
sys.path[:0] = [{folder!r}, {folder!r} + "/posewright/tests"]
from posewright.scripts.gallery.run import render
render({module!r}, {name!r})
"""
GIF_MILLISECONDS, GIF_COLOURS = 60, 96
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
    save(with_palette(image, 128 if grainy else 256), picture.name)


def with_palette(image: Image.Image, colours: int) -> Image.Image:
    return image.quantize(colours, Image.Quantize.MAXCOVERAGE, kmeans=1000)


def save(image: Image.Image, name: str, **options: object) -> None:
    target = ROOT / "docs" / "images" / name
    image.save(target, optimize=True, **options)
    print(f"Wrote {target.relative_to(ROOT)}, {target.stat().st_size // 1000} kB", flush=True)


def labelled(render: Path, width: int, labels: list[tuple[str, float, float, str]]) -> Image.Image:
    """Write the labels on a stage's render, and scale it down to `width`."""
    image = Image.open(render).convert("RGB")
    scale = image.width // width
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(scale * round(width**0.5 * 0.66))
    for text, x, y, align in labels:
        draw.text((scale * x, scale * y), text, "#202024", font, f"{align}m", align="center")
    return image.reduce(scale)


def keep_scene(folder: Path, name: str) -> None:
    """Several renders make a GIF. They share a palette, so that only what moves is stored."""
    page = json.loads((folder / f"{name}.json").read_text())
    first, *more = (labelled(each, **page) for each in sorted(folder.glob(f"{name}.*.png")))
    if not more:
        save(with_palette(first, 256), f"{name}.png")
        return
    palette = with_palette(first, GIF_COLOURS)
    first, *more = (
        each.quantize(palette=palette, dither=Image.Dither.NONE) for each in (first, *more)
    )
    playing = {"save_all": True, "append_images": more, "duration": GIF_MILLISECONDS, "loop": 0}
    save(first, name.replace("-gif", ".gif"), **playing)


def main() -> None:
    known = ["demo", *MODULES, *HEIGHTS]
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
    if not os.environ.get("DISPLAY") and HEIGHTS.keys() & names:
        parser.error("screenshots need a display; run this under xvfb-run")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        extension = folder / "home" / "extensions" / "user_default" / "posewright"
        shutil.copytree(ROOT, extension, ignore=shutil.ignore_patterns(".*", "docs"))
        run(blender, folder, "--background", "--python-expr", SET_UP)
        for name in names:
            if name == "demo":
                run(blender, folder, "--command", "posewright", "demo", "-o", "demo")
                for picture in sorted(folder.glob("demo/*.png")):
                    keep(picture, grainy=picture.stem == "hills")
                continue
            if name in MODULES:
                code = RENDER.format(folder=str(extension.parent), module=MODULES[name], name=name)
                run(blender, folder, "--background", "--factory-startup", "--python-expr", code)
                keep_scene(folder, name)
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
