"""`python -m calibration` prints the tables of docs/trust.md, and fails if a stated probability does not come true."""

import sys

import click

from calibration.scoring import markdown
from calibration.sections import SECTIONS, run


@click.command()
@click.option("--quick", is_flag=True, help="Use the few runs that the tests do.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(quick: bool, seed: int) -> None:
    """Simulate every model and rule, and compare what happens with what was stated."""
    holds = True
    for title in SECTIONS:
        rows = run(title, quick=quick, seed=seed)
        click.echo(f"### {title}\n\n{markdown(rows)}\n")
        holds &= all(row.holds for row in rows)
    sys.exit(not holds)


if __name__ == "__main__":
    main()
