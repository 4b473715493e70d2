"""`python -m benchmarks [WORKLOAD ...]` runs the named modules of `workloads`, or all of them."""

import pkgutil
from importlib import import_module

import click

from benchmarks import harness, workloads

WORKLOADS = [module.name for module in pkgutil.iter_modules(workloads.__path__)]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(WORKLOADS))
@click.option("--scale", type=click.FloatRange(0.01), default=1, help="Multiply the size of each job by this.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Draw other data.")
def main(names: tuple[str, ...], scale: float, seed: int) -> None:
    click.echo("| job | our seconds | fastest peer | its seconds | ratio | goal | our peak MB |\n" + "|---" * 7 + "|")
    for name in names or WORKLOADS:
        for race in import_module(f"benchmarks.workloads.{name}").races(harness.Inputs(scale, seed)):
            click.echo(harness.run(race))


main()
