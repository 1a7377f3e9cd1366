"""Synthetic tables of any size. No constant of cellfill was tuned on them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def generate_words(rng: Any, count: int, syllables: int = 3) -> Any:
    parts = pa.array([a + b for a in "bdfgklmnprstvz" for b in "aeiou"])
    return join_strings(
        "", *(parts.take(rng.integers(0, len(parts), count)) for _ in range(syllables))
    )


def join_strings(separator: str, *parts: Any) -> Any:
    return pc.binary_join_element_wise(
        *(pa.array(part).cast("string") for part in parts), separator
    )


def sample_skewed(rng: Any, cardinality: int, count: int) -> Any:
    """Returns `count` log-uniform integers below `cardinality`."""
    return (cardinality ** rng.random(count)).astype(int) - 1


def mask_random_cells(table: Any, missing_rate: float = 0.1) -> Any:
    rng = np.random.default_rng(1)
    columns = [
        pc.if_else(rng.random(len(table)) < missing_rate, None, column) for column in table.columns
    ]
    return pa.table(columns, table.column_names)


def generate_sales(row_count: int) -> Any:
    """Twelve mixed columns: text, categories, a code, numbers, dates and a flag."""
    rng = np.random.default_rng(0)
    brands, towns = generate_words(rng, 80), generate_words(rng, 400)
    brand, town = sample_skewed(rng, 80, row_count), sample_skewed(rng, 400, row_count)
    price = np.round(np.exp(brand % 7 / 2 + rng.normal(1, 0.3, row_count)), 2)
    quantity, day = rng.integers(1, 12, row_count), rng.integers(18000, 20000, row_count)
    weight = np.round(np.sqrt(price) * quantity * rng.uniform(0.7, 1.3, row_count), 1)
    columns = {
        "product": join_strings(
            " ",
            brands.take(brand),
            generate_words(rng, row_count, 2),
            rng.integers(1, 99, row_count),
        ),
        "brand": brands.take(brand),
        "town": towns.take(town),
        "zip": pa.array(10000 + 211 * town),
        "price": price,
        "quantity": quantity,
        "total": np.round(price * quantity, 2),
        "weight": weight,
        "ordered": pa.array(day.astype("datetime64[D]")),
        "shipped": pa.array((day + rng.poisson(1 + weight / 9)).astype("datetime64[D]")),
        "carrier": pa.array(["post", "van", "freight"]).take(
            np.digitize(weight * rng.uniform(0.8, 1.2, row_count), [8, 25])
        ),
        "paid": rng.random(row_count) < 0.5 + 0.4 * (town % 2),
    }
    return pa.table(columns)


def generate_sensors(row_count: int, columns: int) -> Any:
    """Numbers in groups of five, scattered over the table, that each follow one latent signal."""
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(columns // 5, row_count))
    groups = rng.permutation(columns) // 5
    return pa.table(
        {
            f"s{i}": np.round(signals[g] + rng.normal(0, 0.4, row_count), 2)
            for i, g in enumerate(groups)
        }
    )


def generate_products(row_count: int) -> Any:
    """Titles that name their brand, or only one of its product lines. Most brands are rare."""
    rng = np.random.default_rng(0)
    brands, lines = generate_words(rng, 3000), generate_words(rng, 12000, 4)
    brand = sample_skewed(rng, 3000, row_count)
    line = lines.take(4 * brand + rng.integers(0, 4, row_count))
    first = pc.if_else(
        rng.random(row_count) < 0.7, brands.take(brand), generate_words(rng, row_count)
    )
    title = join_strings(
        " ", first, line, generate_words(rng, row_count, 2), rng.integers(1, 999, row_count)
    )
    review = join_strings(
        " ", *(lines.take(sample_skewed(rng, 12000, row_count)) for _ in range(8))
    )
    return pa.table({"title": title, "review": review, "brand": brands.take(brand)})
