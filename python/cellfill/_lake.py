"""Lakes."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from ._calls import Progress, core, run_with_progress, translate_errors
from ._options import Path, check_location, is_url, list_strings
from ._results import copy_struct


@dataclass(frozen=True)
class LakeTable:
    """`address` is a URL or a file, and `place` a table's number or a sheet's name in it."""

    id: int
    address: str
    place: str
    title: str
    header: list[str]
    rows: list[list[str]] = field(repr=False)


@dataclass(frozen=True)
class LakeInfo:
    format: int
    tables: int
    shards: int
    bytes: int


class Lake:
    """An index over the tables in web pages, spreadsheets and data files. Pass it as `lake`.

    `path` is a built lake, or a directory or file that is indexed at each use.
    """

    def __init__(self, path: Path) -> None:
        check_location(path)
        self.path = os.fspath(path) if is_url(path) else os.path.abspath(path)

    @classmethod
    def build(
        cls,
        sources: Path | Sequence[Path],
        path: Path,
        *,
        threads: int = 0,
        progress: Progress = None,
        encoding: str = "",
    ) -> Self:
        """Indexes files, directories, archives, crawls and lakes. A warning names corrupt files."""
        _index_sources(sources, path, False, threads, progress, encoding)
        return cls(path)

    def add(
        self,
        sources: Path | Sequence[Path],
        *,
        threads: int = 0,
        progress: Progress = None,
        encoding: str = "",
    ) -> None:
        """As build, but replaces only the tables of the files in `sources`."""
        _index_sources(sources, self, True, threads, progress, encoding)

    def remove(self, sources: Path | Sequence[Path]) -> int:
        """Removes the tables of files or directories, which need not exist. Returns their count."""
        with translate_errors():
            return int(core.remove_from_lake(list_strings(sources), self.path))

    def search(self, *queries: str, limit: int = 10) -> list[LakeTable]:
        """The tables that match the most queries: names, or words of a header or a title."""
        with translate_errors():
            return [
                copy_struct(LakeTable, item) for item in core.search_lake(self.path, queries, limit)
            ]

    def table(self, id: int) -> LakeTable:
        """One table, by the number that search returns."""
        with translate_errors():
            return copy_struct(LakeTable, core.lake_table(self.path, id))

    def info(self) -> LakeInfo:
        """Its size and format."""
        with translate_errors():
            return copy_struct(LakeInfo, core.lake_info(self.path))

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"Lake({core.remove_password(self.path)!r})"


def _index_sources(
    sources: Path | Sequence[Path],
    lake: Path,
    add: bool,
    threads: int,
    progress: Progress,
    encoding: str,
) -> None:
    monitor = core.ProgressMonitor()
    build = run_with_progress(
        lambda: core.build_lake(
            list_strings(sources), os.fspath(lake), add, threads, monitor, encoding
        ),
        monitor,
        progress,
    )
    if build.broken_count:
        warnings.warn(core.to_text(build).rstrip(), RuntimeWarning, stacklevel=3)
