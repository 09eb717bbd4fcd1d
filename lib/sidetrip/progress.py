"""What a job has to tell as it goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Progress:
    """Seconds by stage, and notes for the summary. The command line overrides `began` and `ended`."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.notes: list[str] = []
        self._within = False

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """A stage within another counts as part of it."""
        if self._within:
            yield
            return
        start, spent, self._within = time.perf_counter(), None, True
        self.began(name)
        try:
            yield
            spent = time.perf_counter() - start
            self.seconds[name] = round(self.seconds.get(name, 0) + spent, 2)
        finally:
            self._within = False
            self.ended(name, spent)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def began(self, name: str) -> None:
        pass

    def ended(self, name: str, seconds: float | None) -> None:
        """`seconds` is None if the stage failed."""
