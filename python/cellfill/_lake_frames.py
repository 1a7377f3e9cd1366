"""The `lake` option, which takes paths, frames and query results."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ._calls import core, translate_errors


def _is_frame(source: Any) -> bool:
    from ._tables import is_arrow_source

    return is_arrow_source(source) or hasattr(source, "shape")


def _iterate_sources(lake: Any, name: str | None = None) -> Iterator[tuple[str | None, Any]]:
    """Yields each path or frame in `lake`, with its key if it is the value of a mapping."""
    if isinstance(lake, Mapping):
        for key, source in lake.items():
            yield from _iterate_sources(source, str(key))
    elif isinstance(lake, Iterable) and not (isinstance(lake, str | bytes) or _is_frame(lake)):
        for source in lake:
            yield from _iterate_sources(source, name)
    else:
        yield name, lake


def _convert_frame(frame: Any) -> Any:
    from ._tables import adapt_table

    if "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame):
        # A named index is usually the key.
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        frame = frame.reset_index(levels) if levels else frame
    with translate_errors():
        return core.Input.from_stream(adapt_table(frame).arrow.__arrow_c_stream__())


def set_lake_option(lookup_options: Any, lake: Any) -> None:
    """Adds `lake` to the core's LookupOptions. Unnamed frames are "frame 1", "frame 2"..."""
    frame_count = 0
    for name, source in _iterate_sources(lake):
        if isinstance(source, str | os.PathLike):
            lookup_options.lakes = [*lookup_options.lakes, os.fspath(source)]
        else:
            frame_count += 1
            frame = _convert_frame(source)
            core.add_lake_frame(lookup_options, name or f"frame {frame_count}", frame)
