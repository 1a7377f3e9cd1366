"""Keyword options, and their translation for the core."""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from ._calls import Progress, UsageError, core, translate_errors
from ._lake_frames import set_lake_option

type Path = str | os.PathLike[str]
type Names = str | Sequence[str]
type Tolerances = Mapping[str, float | str]


class Options(TypedDict, total=False):
    """The keywords of fill, profile, evaluate and Model. Each is a flag of the command line."""

    config: Path | None
    """A TOML file with options and a policy for each column. Keywords override it."""
    columns: Names
    """The columns to fill. With a lake or an LLM, a new name is added."""
    ignore: Names
    """Columns that are never used, stored or sent."""
    fill_all: bool
    """Write the best prediction wherever there is one."""
    exact_only: bool
    """Write only values that are derived, copied or looked up. The rest become best guesses."""
    imputations: int | None
    """Draw this many random completions, from 1 to 1,000, in place of the single best one."""
    min_confidence: float | None
    """Fill only if the value is correct with at least this probability."""
    tolerance: Tolerances | None
    """By column, the distance within which an estimate is correct: 2.5 or "5%"; days for a date."""
    sources: Names
    """Among rules, lookup, patterns, models and llm."""
    method: Literal["auto", "ldi", "hybrid"]
    order_by: str
    group_by: Names
    """With `order_by`, the columns that identify one series. A fill detects both by default."""
    use_order: bool
    """Whether neighboring rows may serve as evidence."""
    threads: int
    seed: int
    progress: Progress
    """False for no bar, or a function of the step, the work done and the total."""

    missing: Names | Mapping[str, Names]
    """Tokens that denote a missing cell, in all columns or by column."""
    not_missing: Names | Mapping[str, Names]
    types: Mapping[str, str]
    bounds: Mapping[str, tuple[object, object]]
    """By column, the lowest and the highest fill. Either may be None."""
    header: bool
    encoding: str
    sheet: str
    table: str
    """The table or view, if the input is a SQLite file or a postgresql:// URL."""

    lake: Any
    """A path, a frame, a list of paths and frames, or a mapping from names to frames."""
    trust: Path
    on: Names | Mapping[str, str]
    """The lookup key's columns. A dict maps each to its name in the lake. Detected by default."""
    lake_column: str
    """The source of the values, as NAME or TABLE:NAME. Without `columns`, NAME is the target."""
    top_k: int
    coverage: float

    llm: Path
    llm_url: str
    llm_cache: Path
    llm_concurrency: int
    llm_timeout: float
    max_calls: int
    dry_run: bool

    ldi_p: float
    ldi_q: float
    ldi_m: int
    ldi_n: int
    examples: int
    all_columns: bool
    random_rows: bool


# The core's struct and field for each keyword that is not a FillOptions field of the same name.
_OPTION_FIELDS = {
    **{name: ("table", name) for name in ("ignore", "missing", "not_missing", "types", "bounds")},
    **{name: ("table", name) for name in ("header", "encoding", "sheet", "table")},
    **{name: ("lookup", name) for name in ("on", "lake_column", "trust", "top_k", "coverage")},
    **{name: ("llm", name) for name in ("max_calls", "dry_run")},
    **{name: ("ldi", name) for name in ("all_columns", "random_rows")},
    **{f"llm_{name}": ("llm", name) for name in ("url", "cache", "concurrency")},
    **{f"ldi_{name}": ("ldi", name) for name in "pqmn"},
    "tolerance": ("fill", "tolerances"),
    "llm": ("llm", "model"),
    "llm_timeout": ("llm", "timeout_seconds"),
    "examples": ("ldi", "k"),
}


def is_url(location: Path) -> bool:
    return "://" in os.fspath(location)


def check_location(location: Path) -> None:
    """Raises OSError for a path that does not exist. A URL may have a password, and is skipped."""
    if not is_url(location):
        os.stat(location)


def list_strings(value: Any) -> list[str]:
    """Converts one name or path, or several, to a list."""
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, Mapping):
        return [f"{name}={text}" for name, item in value.items() for text in list_strings(item)]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [text for item in value for text in list_strings(item)]
    return [str(value)]


@dataclass
class CoreOptions:
    """The core's option structs."""

    table: Any = field(default_factory=core.TableOptions)
    fill: Any = field(default_factory=core.FillOptions)
    output: Any = field(default_factory=core.OutputOptions)
    command: Any = field(default_factory=core.CommandOptions)


def _load_config(path: Path, options: Options) -> CoreOptions:
    """Reads a configuration file, without the settings that the keywords contradict."""
    os.stat(path)
    loaded = CoreOptions()
    fill = loaded.fill
    with translate_errors():
        core.load_config(os.fspath(path), loaded.table, fill, loaded.output, loaded.command)
    if options.get("fill_all"):
        fill.exact_only = False
    if options.get("exact_only"):
        fill.fill_all = False
    if options.get("use_order") is False:
        fill.order_by, fill.group_by = "", []
    if options.get("order_by") or options.get("group_by"):
        fill.use_order = True
    if options.get("lake") is not None:
        fill.lookup.lakes = []
    return loaded


def _merge_settings(name: str, file_settings: list[str], settings: list[str]) -> list[str]:
    """Combines the configuration file's list for the keyword `name` with the keyword's own."""
    if name in ("types", "bounds"):  # Each is COLUMN=VALUE, and a column has one.
        columns = {setting.rpartition("=")[0] for setting in settings}
        return [s for s in file_settings if s.rpartition("=")[0] not in columns] + settings
    return file_settings + settings if name in ("ignore", "missing", "not_missing") else settings


def convert_options(options: Options) -> CoreOptions:
    """Converts keywords, and the configuration file that they override, to the core's structs."""
    config = options.get("config")
    converted = CoreOptions() if config is None else _load_config(config, options)
    table, fill = converted.table, converted.fill
    parts = {"table": table, "fill": fill, "lookup": fill.lookup, "llm": fill.llm, "ldi": fill.ldi}
    keywords: dict[str, Any] = dict(options)
    if bounds := options.get("bounds"):
        keywords["bounds"] = {
            name: ":".join("" if side is None else str(side) for side in sides)
            for name, sides in bounds.items()
        }
    for name, value in keywords.items():
        if name not in Options.__annotations__:
            suggestions = difflib.get_close_matches(name, Options.__annotations__, 1)
            raise TypeError(
                f"there is no option {name!r}."
                + "".join(f" Did you mean {item!r}?" for item in suggestions)
            )
        if value is None or name in ("config", "progress"):
            continue
        if name == "lake":
            set_lake_option(fill.lookup, value)
            continue
        part, member = _OPTION_FIELDS.get(name, ("fill", name))
        if isinstance(file_value := getattr(parts[part], member), list):
            value = _merge_settings(name, file_value, list_strings(value))
            if not value and name in ("columns", "sources"):
                raise UsageError(f"`{name}` is empty. To take all, leave it out.")
        try:
            setattr(
                parts[part], member, os.fspath(value) if isinstance(value, os.PathLike) else value
            )
        except TypeError:
            raise TypeError(f"{name} cannot be {value!r}.") from None
    if fill.llm.url and "SSL_CERT_FILE" not in os.environ:
        import certifi

        fill.llm.certificates = certifi.where()
    return converted
