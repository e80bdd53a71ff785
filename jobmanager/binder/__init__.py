"""The binder resolves names and types, and turns syntax into a logical plan. It runs in the client, beside the catalog.

Each module registers, in `scope.py`'s tables, the kinds of syntax that it binds.
"""

import importlib
import pkgutil

from tailrace.jobmanager.binder.catalog import Catalog
from tailrace.jobmanager.binder.scope import Binder, Scope

__all__ = ["Binder", "Catalog", "Scope"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
