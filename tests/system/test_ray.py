import json
import subprocess

from tests.support import shuffled_job
from tests.support.commands import PATIENCE_S, TAILRACE, eventually, finish, start
from tests.support.servers.ray_nodes import ADDRESS, NODES, ray_nodes
from tests.support.tools import free_port

ROWS, ROWS_PER_SECOND = 60_000, 4_000


def test_ray_places_the_parts_and_brings_them_back(tmp_path):
    with ray_nodes() as (host, environment):
        environment["XDG_STATE_HOME"] = str(tmp_path / "state")

        def tailrace(*words, status=0):
            options = {"env": environment, "cwd": tmp_path, "capture_output": True, "text": True}
            done = subprocess.run(host.command(*TAILRACE, *words), timeout=3 * PATIENCE_S, **options)
            assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
            return done.stderr if status else done.stdout

        def running(*words):
            """Of the processes in the test's namespace, those that have these words in their command line."""
            return [each for each in host.processes() if set(words) <= set(each.info["cmdline"] or ())]

        def ask(*words):
            """None while the job manager is away."""
            done = subprocess.run(host.command(*TAILRACE, *words, "--json"), env=environment, capture_output=True)
            return json.loads(done.stdout or "null")

        def checkpoint():
            if not (jobs := ask("list")):
                ask("cluster", "status")  # It finds a job manager that has moved.
            return jobs[0]["checkpoint"] or 0 if jobs else 0

        def await_recovery():
            stored = eventually(checkpoint)
            eventually(lambda: checkpoint() > stored + 1)

        started = tailrace("cluster", "start", "--ray", ADDRESS, "--task-managers=2", "--slots=1", "--rest-port=8099")
        assert ":6123, with 2 slots" in started and "127.0.0.1:8099" in started
        assert all(running("taskmanager", f"--bind={node}") for node in NODES)
        assert "running already" in tailrace("cluster", "start", "--ray", ADDRESS, status=1)
        (tmp_path / "job.sql").write_text(shuffled_job.script(tmp_path, ROWS, ROWS_PER_SECOND))
        tailrace("run", "job.sql", "--detach", "-p", "2")
        shuffled_job.await_output(tmp_path, 1)

        # One part dies by itself, and one loses its actor.
        (job_manager,), (task_manager,) = running("jobmanager"), running("taskmanager", f"--bind={NODES[1]}")
        job_manager.kill()
        task_manager.parent().kill()
        await_recovery()

        # The job manager's whole node is lost, so it moves, and the task managers must follow.
        (first,) = (node for node in NODES if running("jobmanager", f"--bind={node}:6123"))
        (other,) = set(NODES) - {first}
        (raylet,) = (each for each in running(f"--node_ip_address={first}") if each.name() == "raylet")
        for process in (raylet, *raylet.children(recursive=True)):
            process.kill()
        eventually(lambda: len(running("taskmanager", f"--jobmanager={other}:6123")) == 2)
        assert eventually(lambda: ask("cluster", "status"))["address"] == f"{other}:6123"
        await_recovery()
        shuffled_job.await_output(tmp_path, ROWS)

        assert "takes up its 1 unfinished job" in tailrace("cluster", "stop")
        shuffled_job.assert_exact(tmp_path, ROWS)
        eventually(lambda: not running("tailrace.cli.on_ray.child") and not running("tailrace.taskmanager.worker"))
        assert "No standing cluster" in tailrace("cluster", "status", "--ray", ADDRESS, status=1)


def test_a_ray_cluster_that_is_not_there_is_named_at_once(tmp_path):
    status, _, err = finish(start([*TAILRACE, "cluster", "start", "--ray", f"127.0.0.1:{free_port()}"], tmp_path))
    assert status == 1
    assert "No Ray cluster answers at 127.0.0.1" in err
