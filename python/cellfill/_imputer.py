"""The scikit-learn transformer."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ._calls import UsageError
from ._filling import Model
from ._options import Names, Path, Tolerances, convert_options
from ._tables import ArrowTable, adapt_table


def _is_numeric(data_type: Any) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(check(data_type) for check in checks)


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fills the missing cells of numbers, categories, dates and text in a pipeline.

    It uses the best prediction unless that is below `min_confidence`, and treats rows as
    independent unless `order_by` is given. No NaN stays in a numeric column: what is left gets the
    training median, or 0 if there is none. Identifiers and free text may stay empty. A frame comes
    out as the same kind of frame, and anything else as an array, whose columns are named x0, x1...

    With `columns`, the other columns are inputs only, and keep their nulls. With `exact_only`, and
    in a column whose `fill` in `config` is never or exact, an unfilled cell gets no median either.

    With `add_indicator`, each selected column that had nulls at fit gets a true/false column at the
    end. The other parameters are those of cellfill.Options. The fitted cellfill.Model is `model_`.
    """

    # An unpickled instance may lack these attributes.
    min_confidence: float | None = None
    tolerance: Tolerances | None = None
    on: Names | Mapping[str, str] | None = None
    columns: Names | None = None
    exact_only: bool | None = None
    config: Path | None = None
    exact_only_ = False
    config_min_confidence_: float | None = None

    def __init__(
        self,
        *,
        add_indicator: bool = False,
        sources: Names | None = None,
        ignore: Names | None = None,
        missing: Names | Mapping[str, Names] | None = None,
        types: Mapping[str, str] | None = None,
        bounds: Mapping[str, tuple[object, object]] | None = None,
        lake: Any = None,
        order_by: str | None = None,
        threads: int = 0,
        seed: int = 0,
        min_confidence: float | None = None,
        tolerance: Tolerances | None = None,
        group_by: Names | None = None,
        on: Names | Mapping[str, str] | None = None,
        columns: Names | None = None,
        exact_only: bool | None = None,
        config: Path | None = None,
    ) -> None:
        self.columns = columns
        self.exact_only = exact_only
        self.config = config
        self.add_indicator = add_indicator
        self.sources = sources
        self.ignore = ignore
        self.missing = missing
        self.types = types
        self.bounds = bounds
        self.lake = lake
        self.order_by = order_by
        self.threads = threads
        self.seed = seed
        self.min_confidence = min_confidence
        self.tolerance = tolerance
        self.group_by = group_by
        self.on = on

    def fit(self, X: Any, y: Any = None) -> Self:
        """Trains on every column, or those in `columns`. `y` is not used."""
        table = self._adapt_input(X, reset=True).arrow
        options: Any = self.get_params() | {"progress": False}
        del options["add_indicator"]
        # 0 is the default of these two, so it must not override `config`.
        options |= {name: options[name] or None for name in ("threads", "seed")}
        self.model_ = Model.fit(table, **options)
        self.names_ = table.column_names
        fill_options = convert_options(options | {"lake": None}).fill
        self.exact_only_ = fill_options.exact_only
        if self.min_confidence is None:
            self.config_min_confidence_ = fill_options.min_confidence
        selected_indices = {self._find_column(name) for name in fill_options.columns}
        default_policy = "exact" if self.exact_only_ else "all"
        policies = {
            self._find_column(c.name): c.fill for c in fill_options.column_options if c.fill
        }
        self.medians_ = {}
        self.indicated_ = []
        input_names = set(self.model_.inputs)
        for index, column in enumerate(table.columns):
            if selected_indices and index not in selected_indices:
                continue
            takes_median = policies.get(index, default_policy) not in ("never", "exact")
            if takes_median and (pa.types.is_null(column.type) or _is_numeric(column.type)):
                observed = column.cast(pa.float64(), safe=False).drop_null()
                median = pc.quantile(observed, interpolation="nearest")[0].as_py()
                self.medians_[index] = median or 0.0
            is_indicated = self.add_indicator and self.names_[index].strip() in input_names
            if is_indicated and pc.any(column.is_null(nan_is_null=True)).as_py():
                self.indicated_.append(index)
        return self

    def transform(self, X: Any) -> Any:
        """A copy of X with its missing cells filled. A RuntimeWarning names drifted columns."""
        check_is_fitted(self)
        adapter = self._adapt_input(X, reset=False)
        table = adapter.arrow.rename_columns(self.names_)
        filled = self.model_.apply(
            table,
            fill_all=not self.exact_only_,
            min_confidence=self.config_min_confidence_
            if self.min_confidence is None
            else self.min_confidence,
            tolerance=self.tolerance,
            threads=self.threads,
            progress=False,
        ).table
        columns, names = filled.columns, adapter.arrow.column_names
        for index, median in self.medians_.items():
            column = columns[index]
            if pa.types.is_null(column.type):
                column = column.cast(pa.float64())
            if _is_numeric(column.type):
                fallback = pa.scalar(median).cast(column.type, safe=False)
                columns[index] = pc.if_else(column.is_null(nan_is_null=True), fallback, column)
        for index in self.indicated_:
            columns.append(table.column(index).is_null(nan_is_null=True))
            names.append(f"missingindicator_{self.names_[index]}")
        output = adapter.restore_table(pa.table(columns, names))
        if adapter.arrow.column_names == self.names_ or isinstance(output, np.ndarray):
            return adapter.restore_container(output)
        # After a fit on an array, scikit-learn requires the names of get_feature_names_out.
        output_names = self.get_feature_names_out().tolist()
        if hasattr(output, "rename_columns"):
            return output.rename_columns(output_names)
        output.columns = output_names
        return adapter.restore_container(output)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The input's names, then those of any indicators."""
        names = list(super().get_feature_names_out(input_features))
        return np.array(names + [f"missingindicator_{names[i]}" for i in self.indicated_], object)

    def _find_column(self, name: str) -> int:
        """The index of `name`: an exact match, or else one that ignores case and spacing."""
        if name in self.names_:
            return int(self.names_.index(name))
        for index, candidate in enumerate(self.names_):
            if candidate.casefold().split() == name.casefold().split():
                return index
        raise UsageError(
            f"X has no column {name!r}, and an Imputer adds none. Use cellfill.fill to add it."
        )

    def _adapt_input(self, X: Any, reset: bool) -> ArrowTable:
        if hasattr(type(X), "collect_schema") and hasattr(type(X), "collect"):  # A LazyFrame.
            adapter = adapt_table(X)
            validate_data(self, adapter.original, reset=reset, skip_check_array=True)
            return adapter
        if hasattr(X, "columns"):
            return adapt_table(validate_data(self, X, reset=reset, skip_check_array=True))
        if isinstance(X, list):  # NumPy would turn a NaN among texts into "nan".
            X = np.array(X, object if np.array(X).dtype.kind == "U" else None)
        return adapt_table(validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
