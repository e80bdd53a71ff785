"""Requests to one bucket: the client, its retries, and its errors as OSErrors."""

from __future__ import annotations

import errno
import functools
import os
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from tailrace.common.config import Config
from tailrace.common.errors import SqlError, TailraceError
from tailrace.common.storage import s3

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

THREADS = 8
_FIRST_CONTACT_S = 10.0
_LONGEST_PAUSE_S = 2.0
_PASSING = {"RequestTimeout", "SlowDown", "InternalError", "ConditionalRequestConflict", "OperationAborted"}
_KEYS_FIX = f"Check '{s3.ACCESS_KEY.name}' and '{s3.SECRET_KEY.name}', or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


class _Failure(OSError, TailraceError):
    """Python puts a number before the text of an OSError, which tells nothing here."""

    def __str__(self) -> str:
        return f"{self.strerror}."


class _NotFound(_Failure, FileNotFoundError): ...


class _Exists(_Failure, FileExistsError): ...


class _Refused(_Failure, PermissionError): ...


def bucket_named(name: str, config: Config) -> Bucket:
    return _bucket(name, tuple(sorted((key, value) for key, value in config.items() if key.startswith("s3."))))


@functools.lru_cache(64)
def _bucket(name: str, settings: tuple[tuple[str, str], ...]) -> Bucket:
    return Bucket(name, dict(settings))


class Bucket:
    def __init__(self, name: str, config: Config) -> None:
        if bool(s3.ACCESS_KEY.read(config)) != bool(s3.SECRET_KEY.read(config)):
            raise SqlError(f"'{s3.ACCESS_KEY.name}' and '{s3.SECRET_KEY.name}' go together.", "Set both, or neither.")
        self.name, self.config = name, config
        self.threads = ThreadPoolExecutor(THREADS, "s3")
        """Work on these never waits for other work on them, but for what was submitted before it."""
        self.is_known_to_refuse_overwrites = False
        self._has_answered = False
        self._client: Any = None
        self._lock = threading.Lock()

    def request(self, operation: str, key: str, **arguments: Any) -> Any:
        """On the object `key`, or for a listing on all that start with it."""
        named = {"Prefix" if operation.startswith("list_") else "Key": key, "Bucket": self.name, **arguments}

        def send(client: Any) -> Any:
            if "Body" in named:
                named["Body"].seek(0)
            answer = getattr(client, operation)(**named)
            return answer | {"Body": answer["Body"].read()} if "Body" in answer else answer

        return self._with_retries(send, key)

    def objects(self, prefix: str, **arguments: Any) -> Iterator[Any]:
        """The pages of a listing."""
        while True:
            yield (page := self.request("list_objects_v2", prefix, **arguments))
            if not page.get("IsTruncated"):
                return
            arguments["ContinuationToken"] = page["NextContinuationToken"]

    def for_each(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        return list(self.threads.map(work, items))

    def _with_retries(self, send: Callable[[Any], Any], key: str) -> Any:
        """The client's own retries are counted, not timed, and do not cover the body of an answer."""
        import botocore.exceptions as faults

        place, began, pause_s = f"s3://{self.name}/{key}", time.monotonic(), 0.05
        while True:
            try:
                answer = send(self._connected())
            except faults.ClientError as error:
                self._has_answered = True
                failure, passes = _refusal(place, error.response)
            except faults.NoCredentialsError:
                failure, passes = _Refused(errno.EACCES, f"There are no credentials for {place}. {_KEYS_FIX}"), False
            except faults.BotoCoreError as error:
                passes = isinstance(error, faults.ConnectionError | faults.HTTPClientError | faults.IncompleteReadError)
                fix = f". Check that the server runs, and '{s3.ENDPOINT.name}'" * passes
                failure = _Failure(errno.EIO, f"The request for {place} failed: {str(error).rstrip('.')}{fix}")
            else:
                self._has_answered = True
                return answer
            patience_s = s3.RETRY_TIMEOUT.read(self.config) / 1000
            patience_s = patience_s if self._has_answered else min(patience_s, _FIRST_CONTACT_S)
            if not passes or time.monotonic() - began >= patience_s:
                raise failure
            time.sleep(pause_s * random.uniform(0.5, 1))
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _connected(self) -> Any:
        with self._lock:
            self._client = self._client or _new_client(self.config)
        return self._client


def _new_client(config: Config) -> Any:
    import botocore.config
    import botocore.session

    endpoint = s3.ENDPOINT.read(config)
    if endpoint and "://" not in endpoint:
        endpoint = f"{'https' if s3.USE_TLS.read(config) else 'http'}://{endpoint}"
    return botocore.session.Session().create_client(
        "s3",
        endpoint_url=endpoint or None,
        region_name=s3.REGION.read(config) or os.environ.get("AWS_REGION") or None,
        aws_access_key_id=s3.ACCESS_KEY.read(config) or None,
        aws_secret_access_key=s3.SECRET_KEY.read(config) or None,
        aws_session_token=s3.SESSION_TOKEN.read(config) or None,
        config=botocore.config.Config(
            s3={"addressing_style": "path"} if s3.PATH_STYLE.read(config) else None,
            retries={"total_max_attempts": 1},
            connect_timeout=5,
            max_pool_connections=2 * THREADS,
            # Many servers lack the newer checksums. A body is guarded by TLS, or else by its signature.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        ),
    )


def _refusal(place: str, answer: Any) -> tuple[OSError, bool]:
    """And whether it may pass. The server's own words are left out where they could quote a key."""
    code, status = answer["Error"].get("Code", ""), answer["ResponseMetadata"].get("HTTPStatusCode", 0)
    if code in ("404", "NoSuchKey", "NoSuchUpload"):
        return _NotFound(errno.ENOENT, f"{place} does not exist"), False
    if code == "NoSuchBucket":
        return _Failure(errno.EIO, f"The bucket of {place} does not exist. Create it, or check its name"), False
    if status == 412:
        return _Exists(errno.EEXIST, f"{place} has been written by someone else"), False
    if status in (401, 403):
        return _Refused(errno.EACCES, f"Access to {place} is denied ({code}). {_KEYS_FIX}"), False
    failure = _Failure(errno.EIO, f"The request for {place} failed ({code}): {answer['Error'].get('Message', '')}")
    return failure, code in _PASSING or status in (429, 500, 502, 503, 504)
