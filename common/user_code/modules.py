"""The user's own modules, which are not installed where the workers run, and so travel with the job as source."""

from __future__ import annotations

import ast
import functools
import importlib.abc
import importlib.machinery
import importlib.util
import os
import re
import site
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec


class Module(msgspec.Struct, frozen=True):
    name: str
    path: str
    source: bytes

    @property
    def is_package(self) -> bool:
        return os.path.basename(self.path) == "__init__.py"


def needed_by(pickled: bytes) -> tuple[Module, ...]:
    """The modules that a pickle names, and those that they import in turn, inside functions too."""
    folders = _own_folders()
    if not folders:
        return ()
    # Pickle writes a name as an opcode, its length, its letters and another opcode.
    pattern = rb"\x8c.((?:%s)(?:\.[\w.]+)?)\x94" % "|".join(folders).encode()
    named = sorted({name.decode() for name in re.findall(pattern, pickled, re.DOTALL)})
    # A function that says `from package import module` shows only the package's name.
    waiting = named + [f"{name}.{inner}" for name in named for inner in _names_in(_place(name, folders))]
    found: dict[str, Module | None] = {}
    while waiting:
        name = waiting.pop()
        if name not in found and name.partition(".")[0] in folders:
            found[name] = module = _read(name, _place(name, folders))
            waiting += [name.rpartition(".")[0], *_imports_of(module)] if module else []
    return tuple(filter(None, found.values()))


def _own_folders() -> dict[str, str]:
    """By top-level name, those folders of `sys.path` that are not part of the installation."""
    installed = tuple(os.path.join(each, "") for each in (sys.prefix, sys.base_prefix, site.getusersitepackages()))
    folders: dict[str, str] = {}
    for folder in map(os.path.abspath, sys.path):
        for name in () if os.path.join(folder, "").startswith(installed) else _names_in(folder):
            place = os.path.join(folder, name)
            imported = place in getattr(sys.modules.get(name), "__path__", ())
            if imported or os.path.isfile(f"{place}.py") or os.path.isfile(f"{place}/__init__.py"):
                folders.setdefault(name, folder)
    folders.pop("tailrace", None)
    return folders


def _names_in(folder: str) -> list[str]:
    try:
        names = (entry.removesuffix(".py") for entry in sorted(os.listdir(folder)))
    except OSError:
        return []
    return [name for name in names if name.isidentifier() and not name.startswith("__")]


def _place(name: str, folders: Mapping[str, str]) -> str:
    parts = name.split(".")
    return os.path.join(folders[parts[0]], *parts)


def _read(name: str, place: str) -> Module | None:
    initialiser = os.path.join(place, "__init__.py")
    for path in filter(os.path.isfile, [initialiser, f"{place}.py"]):
        return Module(name, path, Path(path).read_bytes())
    return Module(name, initialiser, b"") if os.path.isdir(place) else None


@functools.lru_cache(1024)
def _imports_of(module: Module) -> list[str]:
    """Whatever may be a module. In `from a import b`, that includes a.b."""
    package = module.name if module.is_package else module.name.rpartition(".")[0]
    names = []
    with suppress(SyntaxError, ValueError, ImportError):  # Then importing it fails too, with a better message.
        for node in ast.walk(ast.parse(module.source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    return names


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.ExecutionLoader):
    def __init__(self) -> None:
        self.modules: dict[str, Module] = {}

    def find_spec(self, fullname: str, *context: object) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_loader(fullname, self) if fullname in self.modules else None

    def get_filename(self, fullname: str) -> str:
        return self.modules[fullname].path

    def get_source(self, fullname: str) -> str:
        return importlib.util.decode_source(self.modules[fullname].source)

    def is_package(self, fullname: str) -> bool:
        return self.modules[fullname].is_package


_importer = _Importer()


def install(modules: Sequence[Module]) -> None:
    """Make them importable. A worker serves many jobs, so it forgets what it has imported if a module has changed."""
    if any(_importer.modules.get(module.name, module) != module for module in modules):
        for name in _importer.modules:
            sys.modules.pop(name, None)
    _importer.modules.update({module.name: module for module in modules})
    if modules and _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)
