"""The entry point. It imports nothing slow before it can catch an interrupt."""

import sys


def run() -> None:
    try:
        from predecide.cli import main

        main.run()
    except KeyboardInterrupt:
        sys.exit("Aborted!")
