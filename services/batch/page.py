"""A batch's report as one HTML page that needs no script and no other file."""

import os
from html import escape
from pathlib import Path
from urllib.parse import quote

from . import picture
from .report import BatchClip, BatchReport

# Each figure's heading, and about how much of it starts to show.
_FIGURES = {
    "slide": ("Foot slide<br><small>% of a leg a second</small>", 2.0),
    "ground_error": ("Ground error<br><small>% of a leg</small>", 2.0),
    "limb_error": ("Limb error<br><small>degrees</small>", 10.0),
    "body_depth": ("In the body<br><small>% of a leg</small>", 4.0),
    "floor_depth": ("In the floor<br><small>% of a leg</small>", 3.0),
}
_STYLE = f"""
:root {{ color-scheme: light dark; font: 15px system-ui, sans-serif; --bad: #d9432f }}
body {{ max-width: 80rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; width: 100%; table-layout: fixed }}
th, td {{ padding: .4rem .6rem; border-bottom: 1px solid #8884; text-align: right }}
th {{ position: sticky; top: 0; background: Canvas; width: 5.5rem; vertical-align: top }}
th:nth-child(1) {{ width: auto }} th:nth-child(2) {{ width: {picture.WIDTH * 0.7:.0f}px }}
:is(th, td):nth-child(-n+2) {{ text-align: left; overflow-wrap: anywhere }}
small {{ display: block; font-weight: normal; opacity: .75 }} th small {{ display: inline }}
.bad {{ color: var(--bad); font-weight: 600 }}
svg {{ display: block; width: 100%; aspect-ratio: {picture.WIDTH} / {picture.HEIGHT};
  content-visibility: auto; fill: none; stroke: currentColor; stroke-width: 2;
  stroke-linecap: round; stroke-linejoin: round }}
"""


def page(report: BatchReport) -> str:
    several = len({clip.rig for clip in report.clips}) > 1
    rows = (
        _row(c, report.html.parent, several)
        for c in sorted(report.clips, key=_badness, reverse=True)
    )
    in_rows = {warning for clip in report.clips for warning in clip.warnings}
    heads = ("Clip", "Poses", "Frames", *(heading for heading, _ in _FIGURES.values()))
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>Posewright batch</title><style>{_STYLE}</style>",
            f"<h1>Posewright batch</h1><p>{report.summary()}. The worst come first.</p>",
            *(f"<p>{escape(each)}</p>" for each in report.warnings if each not in in_rows),
            f"<table><thead><tr>{''.join(f'<th>{head}' for head in heads)}<tbody>",
            *rows,
            "</table></html>\n",
        ]
    )


def _badness(clip: BatchClip) -> tuple[bool, float, bool, float]:
    """Rank a clip: failures, then figures that show, then warnings, then the worst figure."""
    share = max((getattr(clip, name) or 0.0) / shows for name, (_, shows) in _FIGURES.items())
    return clip.status == "failed", max(share, 1.0), bool(clip.warnings), share


def _row(clip: BatchClip, folder: Path, with_rig: bool) -> str:
    name = escape(clip.name)
    if clip.output:
        link = quote(os.fsencode(Path(os.path.relpath(clip.output, folder)).as_posix()))
        name = f'<a href="{link}">{name}</a>'
    notes = [f"on {Path(clip.rig).name}", *clip.warnings] if with_rig else clip.warnings
    first = f'<tr><td title="{escape(clip.clip)}">{name}' + "".join(
        f"<small>{escape(note)}</small>" for note in notes
    )
    if clip.error is not None:
        return f'{first}<td colspan="{2 + len(_FIGURES)}" class="bad">{escape(clip.error)}'
    box = f"0 0 {picture.WIDTH} {picture.HEIGHT}"
    drawing = f'<svg viewBox="{box}"><path d="{escape(clip.picture)}"/></svg>'
    frames = (clip.frame_end or 0) - (clip.frame_start or 0) + 1
    figures = (_figure(key, getattr(clip, key), shows) for key, (_, shows) in _FIGURES.items())
    return f"{first}<td>{drawing}<td>{frames}<small>at {clip.fps:.5g} fps</small>{''.join(figures)}"


def _figure(name: str, value: float | None, shows: float) -> str:
    if value is None:
        return f"<td><small>{'not measured' if name.endswith('depth') else 'no contacts'}</small>"
    return f'<td class="bad">{value:.2f}' if value > shows else f"<td>{value:.2f}"
