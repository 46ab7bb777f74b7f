"""Timing, memory and the printed rows."""

import contextlib
import json
import os
import subprocess
import time

import psutil

from tests.helpers import COOP


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def cpu_seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def cpu_ratio(first, second, repeats=5):
    return ratio(first, second, repeats, cpu_seconds)


def ratio(first, second, repeats=5, seconds=seconds):
    """The first job's time over the second's, and the second's. They take turns, and each keeps its best."""
    slow, fast = map(min, zip(*[(seconds(first), seconds(second)) for _ in range(repeats)], strict=True))
    return slow / fast, fast


def process(command):
    """Wall seconds, and the peak memory in GB of a process with all its children (shared pages once)."""
    start, peak = time.perf_counter(), 0
    child = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            errors = child.communicate(timeout=1)[1]
            assert child.returncode == 0, errors.decode()
            return time.perf_counter() - start, peak / 1e9
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(p.memory_full_info().pss for p in [child, *child.children(recursive=True)]))


def command(*arguments):
    return process([*COOP, *arguments])


def printed_json(interpreter, script, *arguments):
    """Runs a script, with any JAX on the CPU, and returns the JSON in the last line that it prints."""
    variables = {**os.environ, "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(
        [interpreter, "-P", script, *arguments], capture_output=True, text=True, env=variables
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def row(name, value, target="", met=None):
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"| {name} | {value} | {target} | {verdict} |", flush=True)
