"""A progress bar on stderr: redrawn in a terminal, and a line now and then in a log."""

import shutil
import sys
import time

_CELLS = 24
_PAUSE = {True: 0.1, False: 10.0}  # seconds between drawings, by whether it is a terminal


class Bar:
    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._began = time.monotonic()
        self._drawn_at, self._shown = -float("inf"), ""
        if self._live:
            self._shown = "Waiting for the first clip"
            print(self._shown, end="", file=sys.stderr, flush=True)

    def update(self, finished: int, total: int, failed: int, skipped: int) -> None:
        now = time.monotonic()
        last = finished == total and f" {finished}/{total}" not in self._shown
        if now - self._drawn_at < _PAUSE[self._live] and not last:
            return
        full = _CELLS * finished // total
        line = f"[{'#' * full}{'.' * (_CELLS - full)}] {finished}/{total}"
        line += f", {failed} failed" * bool(failed)
        if skipped < finished < total:
            left = round((now - self._began) / (finished - skipped) * (total - finished))
            line += f", {left // 3600}:{left // 60 % 60:02}:{left % 60:02} left"
        self.clear()
        self._drawn_at, self._shown = now, line[: shutil.get_terminal_size().columns - 1]
        print(self._shown, end="" if self._live else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Make room for a message."""
        if self._live and self._shown:
            print(f"\r{' ' * len(self._shown)}\r", end="", file=sys.stderr, flush=True)
            self._drawn_at, self._shown = -float("inf"), ""
