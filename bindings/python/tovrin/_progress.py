import sys
import time


class ProgressLine:
    """One line on a terminal's standard error, for work that takes over a second."""

    def __init__(self) -> None:
        self._next_time = time.monotonic() + 1
        self._width = 0

    def show(self, what: str, done: int, total: int) -> None:
        if time.monotonic() >= self._next_time and sys.stderr is not None and sys.stderr.isatty():
            self._next_time = time.monotonic() + 0.1
            self._write(f"{what[:70]}: {done / total:.0%}" if total else what[:76])

    def clear(self) -> None:
        if self._width:
            self._write("")

    def _write(self, line: str) -> None:
        print(line.ljust(self._width), end="\r", file=sys.stderr, flush=True)
        self._width = len(line)
