import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tailrace.common.errors import TailraceError
from tailrace.common.secret import ensure_secret, read_secret

SECRET = b"4f1c9a7e2b6d8035c1aa"


def read(tmp_path, content):
    (tmp_path / "secret").write_bytes(content)
    return read_secret(tmp_path / "secret")


def test_those_who_race_to_make_the_file_agree_and_keep_it_private(tmp_path):
    path = tmp_path / "new" / "secret"
    with ThreadPoolExecutor(8) as threads:
        (secret,) = set(threads.map(ensure_secret, [path] * 8))
    assert secret == read_secret(path) != ensure_secret(tmp_path / "other")
    assert path.stat().st_mode & 0o777 == 0o600
    assert os.listdir(path.parent) == ["secret"]


@pytest.mark.parametrize("form", [b"%s", b"%s\n", b"%s\r\n", b" %s \n\n", b"\xef\xbb\xbf%s\r\n"])
def test_an_editor_does_not_change_the_secret(tmp_path, form):
    assert read(tmp_path, form % SECRET) == SECRET.decode()


def test_random_bytes_make_a_secret_that_fits_the_environment(tmp_path):
    secrets = {read(tmp_path, SECRET + ending) for ending in (b"\0", b"\\x00", b"\xff", b"\xfe")}
    assert len(secrets) == 4
    assert all(secret.isascii() and secret.isprintable() for secret in secrets)


@pytest.mark.parametrize(
    ("content", "fault"),
    [(b"", "is empty"), (b" \r\n", "is empty"), (b"hunter2\n", "easy"), (b"ab" * 32, "easy"), (SECRET * 300, "4096")],
    ids=range(5),
)
def test_a_poor_secret_is_refused_and_neither_shown_nor_replaced(tmp_path, content, fault):
    (tmp_path / "secret").write_bytes(content)
    with pytest.raises(TailraceError, match=fault) as refusal:
        ensure_secret(tmp_path / "secret")
    assert "hunter2" not in str(refusal.value)
    assert (tmp_path / "secret").read_bytes() == content


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(TailraceError, match="missing cannot be read: No such file"):
        read_secret(tmp_path / "missing")
    with pytest.raises(TailraceError, match="cannot be read: Is a directory"):
        ensure_secret(tmp_path)
