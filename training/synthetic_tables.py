"""Synthetic HTML tables of the types that are common on the web and rare on Wikipedia."""

import calendar
import random
from collections.abc import Callable, Iterator, Sequence


class TableGenerator:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def generate_words(self, min_count: int, max_count: int) -> str:
        count = self.rng.randint(min_count, max_count)
        lengths = [self.rng.randint(3, 11) for _ in range(count)]
        return " ".join("".join(self.rng.choices("aeinorstlm", k=length)) for length in lengths)

    def generate_number(self) -> str:
        return f"{self.rng.random() * 10 ** self.rng.randint(1, 4):.{self.rng.randint(0, 2)}f}"

    def format_table(
        self,
        rows: Sequence[Sequence[str]],
        has_header_row: bool = False,
        has_header_column: bool = False,
    ) -> str:
        header_template = self.rng.choice(
            ["<th>{}</th>", "<th>{}</th>", "<td><b>{}</b></td>", "<td>{}</td>"]
        )
        text_template = self.rng.choice(["{}", "{}", "{}", "<p>{}</p>"])

        def format_cell(r: int, c: int, text: str) -> str:
            is_header = (has_header_row and r == 0) or (has_header_column and c == 0)
            return (header_template if is_header else "<td>{}</td>").format(
                text_template.format(text)
            )

        lines = (
            "".join(format_cell(r, c, x) for c, x in enumerate(row)) for r, row in enumerate(rows)
        )
        return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"

    def generate_relational(self) -> str:
        cell_generators: list[Callable[[], str]] = [
            self.generate_number,
            lambda: self.generate_words(1, 3),
            lambda: self.generate_words(3, 14),
        ]
        columns = [
            cell_generators[1],
            *self.rng.choices(cell_generators, [3, 3, 1], k=self.rng.randint(1, 5)),
        ]
        body = [[generate() for generate in columns] for _ in range(self.rng.randint(3, 14))]
        return self.format_table(
            [[self.generate_words(1, 2) for _ in columns], *body], has_header_row=True
        )

    def generate_entity(self) -> str:
        colon = self.rng.choice([":", ""])
        values = [
            self.rng.choice(
                [self.generate_number(), self.generate_words(1, 3), self.generate_words(2, 12)]
            )
            for _ in range(12)
        ]
        rows = [
            [self.generate_words(1, 2) + colon, value]
            for value in values[: self.rng.randint(3, 12)]
        ]
        return self.format_table(rows, has_header_column=True)

    def generate_matrix(self) -> str:
        start = self.rng.randint(1950, 2015)
        header = self.rng.choice(
            [[str(start + i) for i in range(12)], list(calendar.month_abbr)[1:]]
        )
        header = header[: self.rng.randint(3, 12)]
        body = [
            [self.generate_words(1, 3), *(self.generate_number() for _ in header)]
            for _ in range(self.rng.randint(2, 10))
        ]
        corner = self.rng.choice(["", self.generate_words(1, 1)])
        return self.format_table(
            [[corner, *header], *body],
            has_header_row=True,
            has_header_column=self.rng.random() < 0.5,
        )

    def generate_calendar(self) -> str:
        weeks = calendar.monthcalendar(2020, self.rng.randint(1, 12))
        templates = ["{}"] * 5 + ["<a>{}</a>"]
        days = [
            [self.rng.choice(templates).format(day) if day else "" for day in week]
            for week in weeks
        ]
        return self.format_table(
            [[name[: self.rng.randint(1, 2)] for name in calendar.day_abbr], *days],
            has_header_row=True,
        )

    def generate_form(self) -> str:
        fields = ["<input>", "<input>", "<select></select>", "<textarea></textarea>"]
        rows = [
            [self.generate_words(1, 2) + ":", self.rng.choice(fields)]
            for _ in range(self.rng.randint(2, 7))
        ]
        return self.format_table([*rows, ["", "<input>"]])

    def generate_list(self) -> str:
        return self.format_table(
            [[self.generate_words(1, 4)] for _ in range(self.rng.randint(5, 15))]
        )

    def generate_layout(self) -> str:
        def generate_block() -> str:
            links = "".join(
                f"<a>{self.generate_words(1, 2)}</a><br>" for _ in range(self.rng.randint(1, 8))
            )
            prose = f"<div>{self.generate_words(10, 80)}</div>"
            inner = self.format_table([[links]])
            return self.rng.choice(
                ["", "", "<img>", "<a><img></a>", links, prose, inner, self.generate_words(1, 9)]
            )

        width = self.rng.randint(1, 3)
        return self.format_table(
            [[generate_block() for _ in range(width)] for _ in range(self.rng.randint(1, 4))]
        )


def generate_synthetic_tables(rng: random.Random) -> Iterator[tuple[str, str]]:
    """Yields each table's HTML and its class."""
    generator = TableGenerator(rng)
    for generate, label, count in [
        (generator.generate_relational, "relational", 120),
        (generator.generate_entity, "entity", 80),
        (generator.generate_matrix, "matrix", 70),
        (generator.generate_calendar, "other", 30),
        (generator.generate_form, "other", 40),
        (generator.generate_list, "other", 15),
        (generator.generate_layout, "layout", 130),
    ]:
        for _ in range(count):
            yield generate(), label
