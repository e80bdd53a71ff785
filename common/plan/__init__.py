"""The logical plan that every front end builds: a graph of nodes, each an operation on its inputs."""

import importlib
import pkgutil

# Decoding a plan needs every kind of operation to be known.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
