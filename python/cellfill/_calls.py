"""Calls into the C++ core: progress, Ctrl-C and errors."""

import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._results import Summary

core: Any = importlib.import_module("cellfill._core")

type Progress = bool | Callable[[str, int, int], object] | None


class Error(ValueError):
    """Invalid input. The message names the location, the finding and a remedy."""


class UsageError(Error):
    """An option that is invalid for any table."""


class CheckError(Error):
    """A run failed one of its checks, and wrote only its summary. See `summary.checks`."""

    def __init__(self, message: str, summary: Summary) -> None:
        super().__init__(message)
        self.summary = summary

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.summary)


@contextmanager
def translate_errors() -> Iterator[None]:
    try:
        yield
    except core.CheckError as error:
        from ._results import convert_summary

        message, summary = error.args
        raise CheckError(message, convert_summary(summary)) from None
    except core.Error as error:
        error_type = UsageError if isinstance(error, core.UsageError) else Error
        raise error_type(str(error)) from None


class _ProgressBar:
    def __init__(self, is_forced: bool) -> None:
        from tqdm import tqdm

        is_disabled = False if is_forced or "ipykernel" in sys.modules else None
        bar_format = "{desc} {percentage:3.0f}%|{bar:30}|"
        self.bar = tqdm(total=1, leave=False, disable=is_disabled, bar_format=bar_format)

    def __call__(self, step: str, done: int, total: int) -> None:
        self.bar.desc, self.bar.n = step, done / max(total, 1)
        self.bar.refresh()


def run_with_progress[T](function: Callable[[], T], monitor: Any, progress: Progress) -> T:
    """Runs `function` on another thread, so that this one can show progress and handle Ctrl-C."""
    future: Future[T] = Future()

    def run_function() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    monitor.set_cancelled(False)
    threading.Thread(target=run_function).start()
    callback = progress if callable(progress) else None
    try:
        while not wait([future], 0.1 if callback else 0.5).done:
            if callback is None and progress is not False:
                callback = _ProgressBar(is_forced=progress is True)
            if callback is not None:
                callback(*monitor.get_progress())
    except BaseException:
        monitor.set_cancelled(True)
        raise
    finally:
        if isinstance(callback, _ProgressBar):
            callback.bar.close()
    with translate_errors():
        return future.result()
