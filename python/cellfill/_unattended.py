"""The checks and the summary file of an unattended run."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from numbers import Real
from typing import Any, TypedDict

from ._calls import CheckError, UsageError, core
from ._options import Options


class Checks(TypedDict, total=False):
    """Conditions for writing a run's output. Each overrides its key in `config`; None unsets it."""

    max_unfilled_fraction: float | None
    """The largest fraction of the missing cells that may stay empty."""
    max_filled_fraction: float | None
    """The largest fraction of any one column's cells that may be filled."""
    fail_on_drift: bool | None
    """With Model.apply: fail if any column has drifted."""


def override_checks(core_checks: Any, checks: Checks | None) -> None:
    """Copies `checks` to the core's CheckOptions."""
    if checks is not None and not isinstance(checks, Mapping):
        raise TypeError(f"checks must be a dict, not {checks!r}.")
    for name, value in (checks or {}).items():
        if name not in Checks.__annotations__:
            raise UsageError(f"`checks` has no key {name!r}. Use {list(Checks.__annotations__)}.")
        is_flag = name == "fail_on_drift"
        if value is None:
            setattr(core_checks, name, False if is_flag else None)
        elif isinstance(value, Real) and isinstance(value, bool) == is_flag:
            setattr(core_checks, name, value if is_flag else float(value))
        else:
            expected = "True or False" if is_flag else "a number from 0 to 1"
            raise UsageError(f"{name} is {value!r}, but must be {expected}.")


@contextmanager
def record_status(table: Any, options: Options, paths: Mapping[str, Any]) -> Iterator[None]:
    """Sets the summary file's status to "running", and to "error" if the block raises.

    `paths` overrides the configuration file's OutputOptions. The core records only the errors of
    its write, so this covers those of the arguments and the input.
    """
    output, fill_options = core.OutputOptions(), core.FillOptions()
    if config := options.get("config"):
        with suppress(core.Error, TypeError):  # The block loads it again, and reports the error.
            table_options, command = core.TableOptions(), core.CommandOptions()
            core.load_config(os.fspath(config), table_options, fill_options, output, command)
    for name, path in paths.items():
        if path is not None:
            setattr(output, name, os.fspath(path))
    if not output.summary or options.get("dry_run", fill_options.llm.dry_run):
        yield
        return
    input_path = os.fspath(table) if isinstance(table, str | os.PathLike) else ""
    core.write_status(input_path, output, None)
    try:
        yield
    except CheckError:
        raise
    except Exception as error:
        core.write_status(input_path, output, str(error).encode(errors="replace").decode())
        raise
