"""A real Dask cluster of separate processes on this machine, for the benchmarks and the tests."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from distributed import Client


@dataclass
class LocalCluster:
    address: str
    scheduler: subprocess.Popen[bytes]
    workers: list[subprocess.Popen[bytes]]

    def cpu_seconds(self) -> tuple[float, float, float]:
        """So far: of the workers with their decoders, of the scheduler, and of our ended commands."""

        def spent(pid: int) -> float:
            process = psutil.Process(pid)
            return sum(sum(own.cpu_times()[:4]) for own in [process, *process.children()])

        return sum(spent(own.pid) for own in self.workers), spent(self.scheduler.pid), sum(os.times()[2:4])


@contextmanager
def local_cluster(workers: int, cores: list[int] | None = None) -> Iterator[LocalCluster]:
    """Each worker has one thread. With `cores`, it and its decoder are held to one of them."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        shared += ["--scheduler-file", str(file := folder / "scheduler.json")]

        def start(*arguments: str, core: int | None = None) -> subprocess.Popen[bytes]:
            pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
            command = [*pinned, sys.executable, "-m", "dask", *arguments, *shared]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        alone = "worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(folder)
        started = [start(*alone, core=cores[n] if cores else None) for n in range(workers)]
        while not (file.exists() and file.read_bytes().endswith(b"}")):
            assert scheduler.poll() is None, "the scheduler did not start"
            time.sleep(0.1)
        address = json.loads(file.read_bytes())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield LocalCluster(address, scheduler, started)
