import signal
import sys

import psutil

from tailrace.taskmanager.setup import Lease, clock_ms
from tests.support.commands import ended, eventually, finish, start

SWEEPER = """
import os, signal
from tailrace.taskmanager.setup import Lease, clock_ms
lease = Lease(".")
lease.renew(clock_ms() + 60_000)
with lease.enforced():
    pass
assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)
lease.renew(clock_ms() + 300)
with lease.enforced():
    os.kill(os.getpid(), signal.SIGSTOP)
    print("swept")
"""


def test_a_worker_that_is_frozen_past_its_lease_in_a_sweep_takes_no_further_step(tmp_path):
    with ended(start([sys.executable, "-u", "-c", SWEEPER], tmp_path)) as worker:
        eventually(lambda: worker.poll() is not None or psutil.Process(worker.pid).status() == psutil.STATUS_STOPPED)
        long_over_ms = clock_ms() + 400
        eventually(lambda: clock_ms() > long_over_ms and not Lease(tmp_path).is_valid())
        worker.send_signal(signal.SIGCONT)
        assert finish(worker) == (-signal.SIGALRM, "", "")
