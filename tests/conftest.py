import os
import tempfile
import time

import pytest

_state = tempfile.TemporaryDirectory(prefix="state-")
os.environ["XDG_STATE_HOME"] = _state.name
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["TZ"] = "UTC"
os.environ["POLARS_MAX_THREADS"] = "1"
time.tzset()

from tailrace.table import EnvironmentSettings, TableEnvironment  # noqa: E402


def pytest_sessionstart():
    """Otherwise the first jobs would say that they wait for kernels."""
    from tailrace.taskmanager.warm_up import compile_usual

    compile_usual()


@pytest.fixture
def env():
    """An environment on the real embedded cluster, at parallelism 2."""
    environment = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    environment.get_config().set("parallelism.default", "2")
    return environment
