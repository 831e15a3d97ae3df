"""Load a clip on to a character."""


def load_clip() -> None:
    """To be written."""
    raise NotImplementedError
