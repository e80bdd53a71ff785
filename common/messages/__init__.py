"""The messages to and from the job manager. Rows between workers travel apart: see `taskmanager/exchange/`."""

# ruff: noqa: F403

from __future__ import annotations

import functools
import operator
from typing import Any

import msgspec

from tailrace.common.messages.base import Attachment as Attachment
from tailrace.common.messages.base import Message as Message
from tailrace.common.messages.dashboard import *
from tailrace.common.messages.from_client import *
from tailrace.common.messages.task_managers import *
from tailrace.common.messages.to_client import *
from tailrace.common.messages.workers import *
from tailrace.common.messages.workers import Report as Report

encode = msgspec.msgpack.encode


def decode(frame: bytes | memoryview) -> Message:
    message: Message = _decoder().decode(frame)
    return message


@functools.cache
def _decoder() -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(functools.reduce(operator.or_, Message.__subclasses__() + Report.__subclasses__()))
