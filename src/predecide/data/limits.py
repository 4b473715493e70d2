"""How much of a large table may come into memory."""

from predecide.core.errors import InputError

LARGE_BYTES = 10**8  # a text file above this size is read in parts
LARGE_ROWS = 5 * 10**6  # and so are Parquet data with more rows
PART = 2**20  # rows
MOST_DISTINCT = 5 * 10**6  # different rows, for a model that has no summary of fixed size
MOST_FIGURES = 10**8  # in the summaries that an engine sends back
MOST_OF_FILE = 2 * 10**7  # rows, for work that needs all of them at once
MOST_OF_ENGINE = 10**6

SUMMARISED = "normal, lognormal, binomial, poisson or exponential"


class TooManyRows(InputError):
    """A file or a lazy frame has more rows than may come into memory."""


def check_distinct(rows: int) -> None:
    if rows > MOST_DISTINCT:
        raise TooManyRows(
            f"This fit needs every different row, and there are more than {MOST_DISTINCT:,}. Round the values, take "
            f"fewer rows, or choose a --model that needs only a summary of plain numbers: {SUMMARISED}."
        )
