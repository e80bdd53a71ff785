"""The accumulators that aggregate functions are written over (see `common/functions/aggregates.py`)."""

import importlib
import pkgutil

from tailrace.taskmanager.accumulators.aggregator import Aggregator

__all__ = ["Aggregator"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
