import tarfile
import zipfile

import pytest

from tailrace.common.errors import SqlError
from tailrace.common.user_code import attachments


def gathered(folder, files="", archives=""):
    config = {"pipeline.working-folder": str(folder), "python.files": files, "python.archives": archives}
    return {each.name: each.content for each in attachments.gather(config)}


def zipped(path, *names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, "z")
    return str(path)


def test_each_file_keeps_the_name_that_the_client_knows_it_by(tmp_path):
    (home := tmp_path / "home/data").mkdir(parents=True)
    (home / "a").write_text("a"), (tmp_path / "b").write_text("b")
    with tarfile.open(tmp_path / "t.tgz", "w:gz") as tar:
        tar.add(home, "in")
    environment = zipped(tmp_path / "venv.zip", "venv/bin/python")
    found = gathered(home.parent, "data,../b", f"../t.tgz,{zipped(tmp_path / 'z.zip', 'c')}#z,{environment}")
    assert found == {"data/a": b"a", "b": b"b", "t.tgz/in/a": b"a", "z/c": b"z"}


def test_what_cannot_travel_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(attachments, "MOST_BYTES", 1)
    for given, complaint in [
        ({"files": "missing"}, "No such file"),
        ({"archives": __file__}, "cannot travel"),
        ({"archives": zipped(tmp_path / "up.zip", "../../x")}, "outside"),
        ({"archives": zipped(tmp_path / "big.zip", "a", "b")}, "have more than"),
    ]:
        with pytest.raises(SqlError, match=complaint):
            gathered(tmp_path, **given)
