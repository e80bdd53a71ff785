"""The user's own modules, which are not installed where the workers run, and so travel with the job as source."""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import importlib.util
import os
import re
import site
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType

import msgspec

_IMPORT_LINE = re.compile(rb"^[ \t]*(?:from|import)[ \t].*", re.MULTILINE)


class Module(msgspec.Struct, frozen=True):
    name: str
    path: str
    source: bytes


def needed_by(pickled: bytes) -> tuple[Module, ...]:
    """The modules and whole packages that a pickle names, and those that they import, inside functions too."""
    places = _own_places()
    if not places:
        return ()
    # Pickle writes a name as its opcode, its length and its letters.
    named = re.compile(rb"\x8c.(%s)[.\x94]" % b"|".join(places), re.DOTALL)
    waiting = sorted(set(named.findall(pickled)))
    found: list[Module] = []
    while waiting:
        if place := places.pop(waiting.pop(), None):
            for module in _modules_at(place):
                found.append(module)
                waiting += re.findall(rb"[\w\x80-\xff]+", b" ".join(_IMPORT_LINE.findall(module.source)))
    return tuple(found)


def _own_places() -> dict[bytes, Path]:
    """What can be imported from those folders of `sys.path` that are not part of the installation."""
    installed = tuple(map(Path, (sys.prefix, sys.base_prefix, site.getusersitepackages())))
    places: dict[bytes, Path] = {}
    for folder in (Path(os.path.abspath(entry)) for entry in sys.path):
        if folder.is_dir() and os.access(folder, os.R_OK) and not any(map(folder.is_relative_to, installed)):
            for entry in os.listdir(folder):
                name = entry.removesuffix(".py")
                if name.isidentifier() and name not in ("tailrace", "__main__") and _is_module(folder, entry):
                    places.setdefault(name.encode(), folder / entry)
    return places


def _is_module(folder: Path, entry: str) -> bool:
    path = os.path.join(folder, entry)
    if entry.endswith(".py"):
        return os.path.isfile(path)
    return os.path.isfile(f"{path}/__init__.py") or path in getattr(sys.modules.get(entry), "__path__", ())


def _modules_at(place: Path, package: str = "") -> Iterator[Module]:
    name = package + place.stem
    if not place.is_dir():
        yield Module(name, str(place), place.read_bytes())
        return
    initialiser = place / "__init__.py"
    inner = (each for each in sorted(place.iterdir()) if each.stem.isidentifier() and not each.stem.startswith("__"))
    modules = [
        module
        for each in inner
        if each.suffix == ".py" or (each.is_dir() and not each.is_symlink())
        for module in _modules_at(each, f"{name}.")
    ]
    if modules or initialiser.exists():
        yield Module(name, str(initialiser), initialiser.read_bytes() if initialiser.exists() else b"")
        yield from modules


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):
    def __init__(self) -> None:
        self.modules: dict[str, Module] = {}

    def find_spec(self, fullname: str, *context: object) -> importlib.machinery.ModuleSpec | None:  # type: ignore[override]
        return importlib.util.spec_from_loader(fullname, self) if fullname in self.modules else None

    def get_filename(self, fullname: str) -> str:
        return self.modules[fullname].path

    def get_data(self, path: str) -> bytes:
        shipped = (module.source for module in self.modules.values() if module.path == path)
        return Path(path).read_bytes() if (source := next(shipped, None)) is None else source

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.modules[fullname].source, self.get_filename(fullname))


_importer = _Importer()


def install(modules: Sequence[Module]) -> None:
    """Make them importable. A worker serves many jobs, so it forgets what it has imported if a module has changed."""
    if any(_importer.modules.get(module.name, module) != module for module in modules):
        for name in _importer.modules:
            sys.modules.pop(name, None)
    _importer.modules.update({module.name: module for module in modules})
    if modules and _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)
