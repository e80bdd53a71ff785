"""The files in deploy/, checked by their own tools. No container or service is started: their command lines are."""

import base64
import configparser
import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from typing import NamedTuple

import pytest

from tests.support import shuffled_job
from tests.support.commands import PATIENCE_S, ROOT, TAILRACE, ended, eventually
from tests.support.servers.kubernetes import api_server
from tests.support.tools import TOOLS, free_port

DEPLOY = ROOT / "deploy"
ROWS = 5000


class Part(NamedTuple):
    args: list
    environment: dict
    probe: list = ("tailrace", "cluster", "status")


def dockerfile(instruction):
    lines = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "").splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith(f"{instruction} ")]


def image_environment():
    return dict(word.split("=") for words in dockerfile("ENV") for word in words if not word.startswith("PATH="))


def run_for_real(folder, job_manager, task_manager, client_options=()):
    """Paths move into `folder`, and the job manager to a free port on loopback."""
    port, others = free_port(), {"0.0.0.0": "127.0.0.1", "8081": str(free_port())}

    def moved(text):
        text = re.sub(r"^[\w.-]+:6123$", f"127.0.0.1:{port}", others.get(text, text))
        return re.sub(r"^(?=/)", str(folder), text)

    def launch(part, args, **options):
        environment = {name: moved(value) for name, value in part.environment.items()}
        environment = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
        return subprocess.Popen([*TAILRACE, *map(moved, args)], cwd=folder, env=environment, **options)

    def probe(part):
        assert part.probe[0] == "tailrace"
        return launch(part, [*part.probe[1:], *client_options]).wait(PATIENCE_S)

    (folder / "job.sql").write_text(shuffled_job.script(folder / "out", ROWS))
    with contextlib.ExitStack() as running:
        parts = [task_manager, task_manager, job_manager]
        processes = [running.enter_context(ended(launch(part, part.args))) for part in parts]
        eventually(lambda: probe(job_manager) == 0)
        assert probe(task_manager) == 0
        with ended(launch(job_manager, ["run", "job.sql", "-p", "2", *client_options])) as client:
            assert client.wait(2 * PATIENCE_S) == 0
        shuffled_job.assert_exact(folder / "out", ROWS)
        for process in processes:
            process.terminate()
            assert process.wait(PATIENCE_S) == 0
        assert probe(job_manager) != 0


def test_what_the_dockerfile_copies_makes_the_whole_package(tmp_path):
    for *sources, target in (words for words in dockerfile("COPY") if not words[0].startswith("--from")):
        for source in (ROOT / name for name in sources):
            if source.is_dir():
                shutil.copytree(source, tmp_path / target, symlinks=True)
            else:
                shutil.copy(source, tmp_path / target)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "."], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = wheel.namelist()
        metadata = wheel.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    assert {"tailrace/taskmanager/worker.py", "tailrace/jobmanager/server.py", "tailrace/common/network.py"} < {*names}
    extras = dict(words[0].split("=") for words in dockerfile("ARG"))["EXTRAS"].split(",")
    assert set(extras) <= set(re.findall(r"Provides-Extra: (\S+)", metadata))
    (warm_up,) = (words for words in dockerfile("RUN") if words[2].startswith("tailrace."))
    assert warm_up[2].replace(".", "/") + ".py" in names
    assert dockerfile("USER") == [["10001:10001"]]


def test_compose(tmp_path):
    config = [TOOLS / "compose/bin/docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(config))["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    probe = services["jobmanager"]["healthcheck"]["test"][1:]
    parts = {name: Part(it["command"], image_environment() | it["environment"], probe) for name, it in services.items()}
    run_for_real(tmp_path, parts["jobmanager"], parts["taskmanager"])


def test_systemd(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed, and only root can install it.")
    units = sorted((DEPLOY / "systemd").glob("*.service"))
    verdict = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert verdict.returncode == 0
    assert "tailrace" not in verdict.stderr  # A setting that it does not know is only a warning.
    settings = dict(re.findall(r"^(\w+)=(.*)", (DEPLOY / "systemd/tailrace.env").read_text(), re.M))
    parts = []
    for unit in units:
        sections = configparser.ConfigParser(strict=False)
        sections.read(unit)
        assert sections["Service"]["ExecStart"].startswith("/usr/bin/env tailrace ")
        parts.append(Part(sections["Service"]["ExecStart"].split()[2:], settings))
    run_for_real(tmp_path, *parts, client_options=["--secret-file", "/var/lib/tailrace/secret"])


def test_kubernetes(tmp_path_factory, tmp_path):
    manifests = DEPLOY / "kubernetes"
    with api_server(tmp_path_factory.mktemp("kubernetes")) as kubectl:
        kubectl("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
        dry_run = kubectl("apply", "--dry-run=server", "--warnings-as-errors", "--output=json", "-f", manifests)

        secret = os.urandom(32).hex()
        kubectl("apply", "-f", manifests)
        kubectl(
            "patch",
            "secret",
            "tailrace",
            "--patch-file=/dev/stdin",
            stdin=json.dumps({"stringData": {"secret": secret}}),
        )
        kubectl("apply", "-f", manifests)
        assert (
            base64.b64decode(kubectl("get", "secret/tailrace", "-ojsonpath={.data.secret}").stdout) == secret.encode()
        )

    (tmp_path / "etc/tailrace").mkdir(parents=True)
    (tmp_path / "etc/tailrace/secret").write_text(secret)
    objects = json.loads(dry_run.stdout)["items"]
    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment"]
    run_for_real(tmp_path, *(container_part(pod["containers"][0]) for pod in pods))


def container_part(container):
    def value(variable):
        if "value" in variable:
            return variable["value"]
        bound, resource = variable["valueFrom"]["resourceFieldRef"]["resource"].split(".")
        return container["resources"][bound][resource]

    (probe,) = (it["exec"]["command"] for name, it in container.items() if name.endswith("Probe") and "exec" in it)
    return Part(container["args"], image_environment() | {it["name"]: value(it) for it in container["env"]}, probe)
