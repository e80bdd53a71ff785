"""The built-in functions. Each is declared once, in the module of its topic; see `registry.py` for how."""

import importlib
import pkgutil

from tailrace.common.functions.calls import call, cast
from tailrace.common.functions.program import Program

__all__ = ["Program", "call", "cast"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
