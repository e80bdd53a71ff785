#!/usr/bin/env python3
"""A real job manager with many simulated task managers, whose slots are all in use.

Each task manager and each worker has its own encrypted TCP connection. They send heartbeats and samples as often as
real ones, and acknowledge checkpoints, which the job manager stores. They move no rows. They share one process, so
the times of heartbeats and checkpoints include its delays.
"""

import argparse
import heapq
import itertools
import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
import psutil
import zmq
from parts import Parts, wait_until

from tailrace.common import messages as m
from tailrace.common import network
from tailrace.common.checkpoints.metadata import Metrics, TaskState
from tailrace.common.observations import TaskSample, WorkerSample
from tailrace.common.secret import read_secret

JOB = "INSERT INTO sink SELECT MOD(n, 1000), COUNT(*) FROM numbers GROUP BY MOD(n, 1000)"
NO_FIGURES = {
    field.name: False if field.type is bool else 0 for field in msgspec.structs.fields(TaskSample) if field.required
}


class Simulation:
    def __init__(self, address: str, secret_file: str) -> None:
        self._address, self._network = f"tcp://{address}", network.Network(read_secret(Path(secret_file)))
        self._poller = zmq.Poller()
        self._timers: list[tuple[float, int, float, Callable[[], None]]] = []
        self._numbers = itertools.count()
        self._deploys: dict[network.Socket, m.Deploy] = {}
        self._beats: dict[network.Socket, float] = {}
        self._heartbeats_s: list[float] = []

    def run(self, count: int, slots: int, parent: Connection) -> None:
        """Whenever the parent asks, it gets the heartbeats' times since it last asked."""
        for number in range(count):
            socket = self._connect(m.Register(f"simulated-{number}", slots))
            self._every(1, number / count, lambda socket=socket: self._beat(socket))
        while True:
            for socket, _ in self._poller.poll(max(self._timers[0][0] - time.monotonic(), 0) * 1000):
                self._obey(socket, m.decode(network.receive(socket)))
            now = time.monotonic()
            while self._timers[0][0] <= now:
                due, number, period_s, action = self._timers[0]
                heapq.heapreplace(self._timers, (due + period_s, number, period_s, action))
                action()
            if parent.poll() and parent.recv():
                parent.send(self._heartbeats_s)
                self._heartbeats_s = []

    def _connect(self, greeting: m.Message) -> network.Socket:
        socket = self._network.connect(zmq.DEALER, self._address)
        self._poller.register(socket, zmq.POLLIN)
        socket.send(m.encode(greeting))
        return socket

    def _every(self, period_s: float, phase: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (time.monotonic() + period_s * phase, next(self._numbers), period_s, action))

    def _beat(self, socket: network.Socket) -> None:
        self._beats.setdefault(socket, time.monotonic())
        socket.send(m.encode(m.Heartbeat(0, m.Load(8, 400, 1 << 34, 1 << 32))))

    def _sample(self, socket: network.Socket, began: float) -> None:
        deploy, age_ms = self._deploys[socket], int((time.monotonic() - began) * 1000)
        tasks = [TaskSample(**NO_FIGURES | {"rows_in": age_ms, "rows_out": age_ms})] * len(deploy.graph.vertices)
        socket.send(m.encode(m.Sampled(deploy.job, deploy.attempt, deploy.subtask, WorkerSample(age_ms, tasks))))

    def _obey(self, socket: network.Socket, order: m.Message) -> None:
        match order:
            case m.Renewed() if socket in self._beats:
                self._heartbeats_s.append(time.monotonic() - self._beats.pop(socket))
            case m.Look(check):
                socket.send(m.encode(m.Looked(check, "")))
            case m.StartWorker(name):
                self._connect(m.WorkerReady(name, f"simulated address of {name}"))
            case m.Deploy(job, attempt, subtask, graph):
                self._deploys[socket], began = order, time.monotonic()
                period_s = max(0.5, graph.parallelism * len(graph.vertices) / 2000)
                self._every(period_s, subtask / graph.parallelism, lambda: self._sample(socket, began))
                socket.send(m.encode(m.Deployed(job, attempt, subtask, {})))
            case m.InjectBarrier(checkpoint):
                deploy = self._deploys[socket]
                tasks = [TaskState(0, False, Metrics(checkpoint, checkpoint))] * len(deploy.graph.vertices)
                socket.send(m.encode(m.Acknowledged(deploy.job, deploy.attempt, deploy.subtask, checkpoint, {}, tasks)))


def simulate(address: str, secret_file: str, count: int, slots: int, parent: Connection) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 1 << 16), hard))
    Simulation(address, secret_file).run(count, slots, parent)


def submit(parts: Parts, parallelism: int, interval: str) -> None:
    sizes = dict.fromkeys(["parallelism.default", "pipeline.max-parallelism"], str(parallelism))
    env = parts.environment({**sizes, "execution.checkpointing.interval": interval, "execution.attached": "false"})
    env.execute_sql("CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen')")
    env.execute_sql("CREATE TABLE sink (k BIGINT, n BIGINT) WITH ('connector' = 'blackhole')")
    env.execute_sql(JOB)


def timed(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def spread(times_s: list[float]) -> str:
    ranked = sorted(times_s)
    return (
        f"median {statistics.median(ranked) * 1000:.1f} ms, 99% within {ranked[len(ranked) * 99 // 100] * 1000:.1f} ms"
    )


def measure(parts: Parts, simulation: Connection, args: argparse.Namespace) -> dict[str, str]:
    client, process = parts.client, psutil.Process(parts.job_manager.pid)
    joining_s = wait_until(lambda: len(client.task_managers()) == args.task_managers)
    starting_s = timed(
        lambda: [submit(parts, args.task_managers // args.jobs, args.interval) for _ in range(args.jobs)]
    )
    starting_s += wait_until(lambda: all(job.phase == "RUNNING" for job in client.jobs()))
    simulation.send(True), simulation.recv(), process.cpu_percent()
    listings, checkpoints, jobs = [], [], itertools.cycle(client.jobs())
    for _ in range(args.seconds):
        began = time.monotonic()
        checkpoints.append(timed(lambda: client.take_checkpoint(m.TakeCheckpoint(next(jobs).job))))
        listings += [timed(client.jobs) for _ in range(5)]
        time.sleep(max(began + 1 - time.monotonic(), 0))
    cpu_percent = process.cpu_percent()
    simulation.send(True)
    return {
        "All have joined after": f"{joining_s:.1f} s",
        "All jobs run after": f"{starting_s:.1f} s",
        "CPU of the job manager": f"{cpu_percent:.0f}% of a core",
        "Its memory": f"{process.memory_info().rss >> 20} MB",
        "A heartbeat's answer": spread(simulation.recv()),
        "A checkpoint, until it is stored": spread(checkpoints),
        "Connecting and listing the jobs": spread(listings),
        "Task managers given up": str(args.task_managers - len(client.task_managers())),
        "Restarts": str(sum(job.restarts for job in client.jobs())),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task-managers", type=int, default=1000, help="each has one slot")
    parser.add_argument("--jobs", type=int, default=1, help="they share the slots equally")
    parser.add_argument("--interval", default="1 s", help="between a job's checkpoints")
    parser.add_argument("--seconds", type=int, default=30)
    args = parser.parse_args()
    with Parts() as parts:
        ours, theirs = multiprocessing.Pipe()
        given = (parts.address, parts.secret_file, args.task_managers, 1, theirs)
        simulation = multiprocessing.get_context("spawn").Process(target=simulate, args=given, daemon=True)
        simulation.start()
        figures = measure(parts, ours, args)
    print(f"{args.task_managers:,} task managers, {args.jobs} job(s), a checkpoint every {args.interval}\n")
    print("| | |\n| --- | --- |", *(f"| {name} | {value} |" for name, value in figures.items()), sep="\n")


if __name__ == "__main__":
    main()
