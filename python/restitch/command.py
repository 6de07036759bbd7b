"""The bundled `restitch` command, which does all planning.

It is spawned, so the caller is never forked and the planner's memory is never the caller's.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from restitch.errors import Error

Json = dict[str, Any]
Scenario = Mapping[str, Any] | str | os.PathLike[str]
"""The keys of a scenario, the path of a scenario or saved plan, or the name of an example."""

PROGRAM = Path(__file__).parent / "bin" / "restitch"


def to_json(value: object) -> str:
    """Paths, placements and dtypes go as they print."""

    def plain(item: object) -> object:
        if isinstance(item, Mapping):
            return dict(item)
        if isinstance(item, range):
            return list(item)
        return os.fspath(item) if isinstance(item, os.PathLike) else str(item)

    return json.dumps(value, default=plain, separators=(",", ":"))


def call(command: str, scenario: Scenario, *words: object, timeout: float | None = None) -> Json:
    """What `restitch COMMAND SCENARIO WORDS --json` prints."""
    given = isinstance(scenario, Mapping)
    file = "-" if isinstance(scenario, Mapping) else os.fspath(scenario)
    try:
        done = subprocess.run(
            [PROGRAM, command, file, *map(str, words), "--json"],
            input=to_json(scenario) if given else "",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            close_fds=False,  # lets Python use posix_spawn
        )
    except subprocess.TimeoutExpired:
        raise Error(f"planning took more than {timeout:g} s; give a longer `timeout`") from None
    except OSError as error:
        raise Error(f"cannot start {PROGRAM}: {error}; install the package again") from None
    if done.returncode < 0 or not done.stdout:
        cause = done.stderr.strip().removeprefix("restitch: ").removeprefix("error: ")
        raise Error(cause or f"`restitch {command}` ended with status {done.returncode}")
    result: Json = json.loads(done.stdout)
    return result


def unsharded_layout(framework: str, config: object, family: object = None) -> Json:
    """The layout file of a model on one GPU, with nothing quantised."""
    with tempfile.TemporaryDirectory(prefix="restitch-") as folder:
        if isinstance(config, Mapping):  # only a file may have keys that no family reads
            Path(folder, "config.json").write_text(to_json(config))
            config = folder
        side, file = {"framework": framework, "gpus": 1}, Path(folder, "layout.json")
        job = {"model": config, "dtype": "bfloat16", "source": side, "target": side}
        job |= {"family": family} if family else {}
        call("layout", {"weight_sync": job}, "--side=source", "-o", file)
        layout: Json = json.loads(file.read_text())
    return layout


def _words(settings: Mapping[str, Any] | None, **flags: object) -> list[str]:
    words = [f"--set={key}={to_json(value)}" for key, value in (settings or {}).items()]
    return words + [f"--{name}={value}" for name, value in flags.items() if value is not None]


def run(
    scenario: Scenario,
    *,
    strategy: str | None = None,
    set: Mapping[str, Any] | None = None,
    trace: str | os.PathLike[str] | None = None,
) -> Json:
    """Plans, verifies and times a scenario, and returns what `restitch run --json` prints.

    `origin` there says whether the time is simulated, or estimated for want of SimGrid.
    """
    return call("run", scenario, *_words(set, strategy=strategy, trace=trace))


def compare(scenario: Scenario, *, set: Mapping[str, Any] | None = None) -> Json:
    """The same for every strategy, in `results`."""
    return call("compare", scenario, *_words(set))


def advise(
    scenario: Scenario, *, vary: Sequence[str] | None = None, set: Mapping[str, Any] | None = None
) -> Json:
    """What `restitch advise --json` prints."""
    keys = vary if vary is None or isinstance(vary, str) else ",".join(vary)
    return call("advise", scenario, *_words(set, vary=keys))


def main() -> NoReturn:
    os.execv(PROGRAM, ["restitch", *sys.argv[1:]])
