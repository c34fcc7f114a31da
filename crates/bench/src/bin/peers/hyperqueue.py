"""Runs HyperQueue's server and one worker, and answers each line of its input with one."""

import os
import sys
from importlib.metadata import version
from pathlib import Path

from hyperqueue import Client, Job
from hyperqueue.cluster import LocalCluster, WorkerConfig


def no_ops(program: str, count: int) -> Job:
    job = Job()
    for _ in range(count):
        job.program([program], stdout=None, stderr=None)
    return job


def run(client: Client, sizes: list[int], no_op: str, clock: list[str]) -> str:
    """The client looks for ends only once a second, so a last job tells the time."""
    submitted = [client.submit(no_ops(no_op, size)) for size in sizes]
    printed, last = Path("time").absolute(), Job()
    last.program(clock, stdout=str(printed), stderr=None, priority=-1)
    client.wait_for_jobs([client.submit(last)])
    if submitted:
        client.wait_for_jobs(submitted)
    return printed.read_text().strip()


def main(cores: str, no_op: str, *clock: str) -> None:
    # The server prints a table of its own there.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    with LocalCluster(str(Path.cwd()), WorkerConfig(cores=int(cores))) as cluster:
        client = cluster.client()
        for line in sys.stdin:
            question, count = line.split()
            if question == "version":
                print(version("hyperqueue"), file=answers, flush=True)
            else:
                sizes = [1] * int(count) if question == "separate" else [int(count)]
                print(run(client, sizes, no_op, list(clock)), file=answers, flush=True)


main(*sys.argv[1:])
