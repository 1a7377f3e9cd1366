"""Generators of a table whose relations can change between fit and apply."""

import random


def generate_sales(seed, row_count=600, price_seed=0, weight_shift=0):
    """`sku` determines `price`, `total` is a formula, and `weight` is a regression on `length`.

    `price_seed` selects the price list, and `weight_shift` is the regression's intercept.
    """
    rng = random.Random(seed)
    prices = random.Random(price_seed).sample(range(100, 5000), 12)
    rows = []
    for _ in range(row_count):
        index, quantity, length = rng.randrange(12), rng.randint(2, 40), rng.uniform(10, 90)
        rows.append(
            {
                "sku": f"item {'abcdefghijkl'[index]}",
                "price": prices[index],
                "quantity": quantity,
                "total": prices[index] * quantity,
                "length": round(length, 1),
                "weight": round(weight_shift + 3 * length + rng.gauss(0, 5), 1),
            }
        )
    return rows


# By row index modulo 20, the columns that mask_sales empties.
MASKED_COLUMNS = {0: ["price", "total"], 1: ["price"], 2: ["total"], 3: ["weight"]}


def mask_sales(rows):
    """A copy of `rows` with None in the cells of MASKED_COLUMNS."""
    return [row | dict.fromkeys(MASKED_COLUMNS.get(i % 20, [])) for i, row in enumerate(rows)]


def get_masked_cells(rows, column, remainder):
    """The cells of `column` in the rows whose index modulo 20 is `remainder`."""
    return [row[column] for row in rows[remainder::20]]
