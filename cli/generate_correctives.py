"""The `generate` verb of the `drivers` command."""

import argparse
from typing import Any

from ..core.correctives.settings import GenerateSettings
from .arguments import add_command, add_json
from .settings import add_group


def add_verb(verbs: Any) -> None:
    summary = "generate corrective shapes that make linear skinning look better"
    parser: argparse.ArgumentParser = add_command(verbs, "generate", summary)
    add = parser.add_argument
    add("file", metavar="FILE", help="the character")
    add("-o", "--output", required=True, metavar="OUT", help=".blend")
    add("--armature", metavar="NAME", help="which armature")
    add("--bones", nargs="+", metavar="NAME", help="the joints to correct (all main joints)")
    add("--meshes", nargs="+", metavar="NAME", help="the meshes to correct (all)")
    add("--action", metavar="NAME", help="an action whose poses are fitted too (none)")
    add_group(parser, GenerateSettings, {})
    add("--reference-object", metavar="NAME", help="a copy of the mesh that deforms better")
    add_json(parser)


def run(options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Generate correctives, and return the result as data and as text."""
    from ..services.correctives.command import generate_file

    data = generate_file(**{name: value for name, value in options.items() if name != "verb"})
    return data, f"Wrote {data['output']}\n{data['summary']}"
