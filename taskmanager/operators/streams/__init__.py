"""The operators of the DataStream API. They call the user's Python for each record, so their loops are kept bare."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
