"""Highlight the active chain in the viewport."""


def attach() -> None:
    pass


def detach() -> None:
    pass
