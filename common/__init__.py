"""What the client, the job manager and the task managers share; and the names of PyFlink's `common` package.

Those are loaded on first use, so that importing a light module from here stays light.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

_NAMES_BY_MODULE = {
    "configuration": ["Configuration"],
    "execution_config": ["ExecutionConfig"],
    "job_client": ["CompletableFuture", "JobClient", "JobExecutionResult", "JobID", "JobStatus"],
    "row": ["Row", "RowKind"],
    "row_schemas": [
        "CsvRowDeserializationSchema",
        "CsvRowSerializationSchema",
        "JsonRowDeserializationSchema",
        "JsonRowSerializationSchema",
    ],
    "serialization": [
        "ByteArraySchema",
        "DeserializationSchema",
        "Encoder",
        "SerializationSchema",
        "SimpleStringSchema",
    ],
    "time": ["Duration", "Instant", "Time"],
    "typeinfo": ["TypeInformation", "Types"],
    "watermark_strategy": ["WatermarkStrategy"],
}

if TYPE_CHECKING:
    from tailrace.common.configuration import Configuration as Configuration
    from tailrace.common.execution_config import ExecutionConfig as ExecutionConfig
    from tailrace.common.job_client import CompletableFuture as CompletableFuture
    from tailrace.common.job_client import JobClient as JobClient
    from tailrace.common.job_client import JobExecutionResult as JobExecutionResult
    from tailrace.common.job_client import JobID as JobID
    from tailrace.common.job_client import JobStatus as JobStatus
    from tailrace.common.row import Row as Row
    from tailrace.common.row import RowKind as RowKind
    from tailrace.common.row_schemas import CsvRowDeserializationSchema as CsvRowDeserializationSchema
    from tailrace.common.row_schemas import CsvRowSerializationSchema as CsvRowSerializationSchema
    from tailrace.common.row_schemas import JsonRowDeserializationSchema as JsonRowDeserializationSchema
    from tailrace.common.row_schemas import JsonRowSerializationSchema as JsonRowSerializationSchema
    from tailrace.common.serialization import ByteArraySchema as ByteArraySchema
    from tailrace.common.serialization import DeserializationSchema as DeserializationSchema
    from tailrace.common.serialization import Encoder as Encoder
    from tailrace.common.serialization import SerializationSchema as SerializationSchema
    from tailrace.common.serialization import SimpleStringSchema as SimpleStringSchema
    from tailrace.common.time import Duration as Duration
    from tailrace.common.time import Instant as Instant
    from tailrace.common.time import Time as Time
    from tailrace.common.typeinfo import TypeInformation as TypeInformation
    from tailrace.common.typeinfo import Types as Types
    from tailrace.common.watermark_strategy import WatermarkStrategy as WatermarkStrategy
else:
    __all__ = [name for names in _NAMES_BY_MODULE.values() for name in names]

    def __getattr__(name):
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
