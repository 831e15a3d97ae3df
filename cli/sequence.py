"""The `sequence` command."""

import argparse
from typing import Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Run the command, and return its result as data and as text."""
    raise NotImplementedError
