from __future__ import annotations

from dataclasses import dataclass, field

from tailrace.common.errors import SqlError
from tailrace.common.typeinfo import ANY, TypeInformation, Types, checked


@dataclass(unsafe_hash=True, init=False)
class OutputTag:
    """Names a side output. A function emits to it with `yield tag, record`."""

    tag_id: str
    type_info: TypeInformation = field(compare=False)

    def __init__(self, tag_id: str, type_info: TypeInformation | list[TypeInformation] | None = None) -> None:
        if not tag_id:
            raise SqlError("An OutputTag needs a name.")
        self.tag_id = tag_id
        self.type_info = Types.ROW(type_info) if isinstance(type_info, list) else checked(type_info or ANY)
