"""The operators. Each module here registers those that run one family of plan operations."""

import importlib
import pkgutil

from tailrace.taskmanager.operators.base import Context, Operator, build

__all__ = ["Context", "Operator", "build"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
