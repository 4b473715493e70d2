"""`python -m benchmarks [WORKLOAD ...]` runs the named modules of `workloads`, or all of them."""

import pkgutil
import sys
from importlib import import_module

from benchmarks import harness, workloads

print("| job | our seconds | fastest peer | its seconds | ratio | goal | our peak MB |\n|---|---|---|---|---|---|---|")
for name in sys.argv[1:] or [module.name for module in pkgutil.iter_modules(workloads.__path__)]:
    for race in import_module(f"benchmarks.workloads.{name}").races():
        print(harness.run(race), flush=True)
