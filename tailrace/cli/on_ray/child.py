"""The `tailrace` command as an actor's child. It gets SIGTERM when the actor ends, however that happens."""

import os
import signal
import sys

from tailrace.cli import main
from tailrace.common import processes

if __name__ == "__main__":
    processes.when_parent_ends(lambda: os.kill(os.getpid(), signal.SIGTERM))
    if not os.path.exists(secret_file := os.environ["TAILRACE_SECRET_FILE"]):
        sys.exit(f"This node does not see {secret_file}.")  # A job manager would begin afresh, without its jobs.
    main()
