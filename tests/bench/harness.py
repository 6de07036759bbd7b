"""What the benchmarks share: running restitch, and reporting against targets."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build" / "bin"
DATA = ROOT / "tests" / "data"

Json = dict[str, Any]


@dataclass
class Result:
    """One finished command. Times and memory include its children."""

    json: Json
    wall_s: float
    cpu_s: float
    peak_bytes: int


def restitch(command: str, scenario: Json | Path | str, *arguments: str) -> Result:
    """Runs `restitch COMMAND SCENARIO ARGUMENTS --json` on a scenario, a file or an example."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(scenario, dict):
            file = Path(folder) / "scenario.json"
            file.write_text(json.dumps(scenario))
            scenario = file
        words = [str(BIN / "restitch"), command, str(scenario), *arguments, "--json"]
        start = time.monotonic()
        with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, words, output)
    cpu_s = usage.ru_utime + usage.ru_stime
    return Result(json.loads(output), time.monotonic() - start, cpu_s, usage.ru_maxrss * 1024)


def json_lines(name: str) -> list[Json]:
    return [json.loads(line) for line in (DATA / name).read_text().splitlines()]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


class Targets:
    """Collects missed targets; `finish` lists them and sets the exit status."""

    def __init__(self) -> None:
        self.missed: list[str] = []

    def at_most(self, what: str, value: float, limit: float) -> None:
        if value > limit:
            self.missed.append(f"{what}: {value:.4g} is above {limit:.4g}")

    def finish(self) -> None:
        for line in self.missed:
            print("MISSED", line)
        sys.exit(1 if self.missed else 0)
