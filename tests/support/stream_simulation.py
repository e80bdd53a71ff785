"""Runs a DataStream program's real tasks in this process, on a clock that the test sets."""

import random

from tailrace.common.batch import Batch
from tailrace.common.connectors import Subtask
from tailrace.common.messages import Deploy
from tailrace.common.plan.streams import StreamCollect
from tailrace.common.watermark_strategy import WatermarkGenerator, WatermarkStrategy
from tailrace.datastream import ReplayableSource, StreamExecutionEnvironment
from tailrace.jobmanager.planner import compile_job
from tailrace.taskmanager.dataflow import Dataflow
from tailrace.taskmanager.exchange.routing import Route
from tests.support.simulation import Simulation


class InRandomBatches(ReplayableSource):
    def __init__(self, values, seed):
        self.values, self.seed = values, seed

    def read(self, split, position):
        cuts = random.Random(self.seed)
        for index, value in enumerate(self.values[position or 0 :], position or 0):
            yield value, index + 1
            if self.seed is None or cuts.random() < 0.1:
                yield None


class AfterEachRecord(WatermarkGenerator):
    def __init__(self, delay):
        self.delay = delay

    def on_event(self, event, event_timestamp, output):
        output.emit_watermark(event_timestamp - self.delay)


def new_env():
    return StreamExecutionEnvironment.get_execution_environment().set_parallelism(1)


def source(env, values, seed=None):
    """Without a seed, each record is a batch."""
    return env.add_source(InRandomBatches(values, seed))


def timed_source(env, values, seed=None, delay=0):
    """A record's time is its last field, and the watermark follows each record."""
    strategy = WatermarkStrategy.for_generator(AfterEachRecord(delay)).with_timestamp_assigner(lambda value: value[-1])
    return source(env, values, seed).assign_timestamps_and_watermarks(strategy)


class StreamSimulation(Simulation):
    """Each step takes `tick_ms`. Operators that keep state are now and then restored from a snapshot."""

    def __init__(self, stream, seed=None, tick_ms=20):
        self.credit, self.changes, self.now_ms, self.tick_ms = 1, [], 0, tick_ms
        self.random, self.restoring = random.Random(seed), seed is not None
        stream._end(StreamCollect, "Collect")
        program = stream.get_execution_environment()._program
        graph = compile_job(program.roots(), program.session.binder().config)
        self.dataflow = Dataflow(
            Deploy("job", 0, 0, graph, [""]), {}, Subtask("job", 0, 0, 0, 1, lambda: self.now_ms), lambda *_: None
        )
        self.dataflow.tasks[-1].routes.append(Route([self]))
        self.dataflow.start({number: task.source.splits(1) for number, task in self.dataflow.sources.items()})

    def send(self, element):
        if isinstance(element, Batch):
            self.changes += element.values

    def step(self):
        changes = super().step()
        self.now_ms += self.tick_ms
        return changes

    def restore(self):
        everything = self.dataflow.operators
        self.dataflow.operators = {number: task for number, task in everything.items() if task.context.states}
        super().restore()
        self.dataflow.operators = everything


def results(stream, seed=None):
    return StreamSimulation(stream, seed).run()
