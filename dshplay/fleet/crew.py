"""A limited number of threads, which can hand work back to the thread that started them.

They are daemons, unlike those of concurrent.futures, so that a second Ctrl-C need not wait for them.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any


class Crew:
    """Leaving its `with` block waits for every thread, and then raises the first exception of any."""

    def __init__(self, size: int) -> None:
        self._size, self._running = size, 0
        self._owner = threading.current_thread()
        self._handed_back: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._errors: list[Exception] = []

    def __enter__(self) -> Crew:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            self._serve_until(0)
            if self._errors:
                raise self._errors[0]

    def wait_for_room(self) -> None:
        self._serve_until(self._size - 1)
        if self._errors:
            self.__exit__(None, None, None)

    def start(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                self._errors.append(error)
            finally:
                self._handed_back.put(self._count_ended)

        self._running += 1
        threading.Thread(target=run, daemon=True).start()

    def in_own_thread(self, work: Callable[[], Any]) -> Any:
        """Have the crew's owner do `work`, and return or raise as it does."""
        if threading.current_thread() is self._owner:
            return work()
        outcome: SimpleQueue[tuple[Any, Exception | None]] = SimpleQueue()

        def run() -> None:
            try:
                outcome.put((work(), None))
            except Exception as error:
                outcome.put((None, error))

        self._handed_back.put(run)
        result, error = outcome.get()
        if error:
            raise error
        return result

    def _count_ended(self) -> None:
        self._running -= 1

    def _serve_until(self, running: int) -> None:
        while self._running > running:
            # On Windows, Ctrl-C is noticed only between waits.
            with suppress(Empty):
                self._handed_back.get(timeout=0.2)()
