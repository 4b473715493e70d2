"""Fail if modules import each other in a circle, even inside a function. `make lint` runs it.

Imports for annotations alone do not count: a model makes a fit, and a fit holds its model.
"""

from graphlib import TopologicalSorter

import grimp

if __name__ == "__main__":
    graph = grimp.build_graph("predecide", exclude_type_checking_imports=True, cache_dir=None)
    TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules}).prepare()
