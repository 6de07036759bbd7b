"""The parts of the package that need no PyTorch."""

import json
import subprocess
import sys
from pathlib import Path

import support

support.skip_without("pytest", "restitch._native")

import pytest

import restitch

JOB = {
    "cluster": {"preset": "ideal", "gpus_per_node": 1},
    "redistribute": {
        "source": {"mesh": (1,), "placements": ["Replicate()"]},
        "target": {"mesh": (1,), "placements": ["Replicate()"]},
        "tensors": [{"name": "w", "shape": (1000, 1000), "dtype": "float32"}],
    },
}


def test_run_takes_a_dict_a_file_or_an_example(tmp_path: Path) -> None:
    assert restitch.run(JOB)["time_s"] == pytest.approx(4e6 / 50e9)
    (tmp_path / "job.json").write_text(json.dumps(JOB))
    slow = restitch.run(tmp_path / "job.json", set={"cluster.nic.bandwidth": "1 GB/s"})
    assert slow["time_s"] == pytest.approx(4e-3)
    printed = support.restitch("run", "walkthrough", "--strategy", "etha", "--json").stdout
    assert restitch.run("walkthrough", strategy="etha") == json.loads(printed)
    assert "direct" in [row["strategy"] for row in restitch.compare(JOB)["results"]]


def test_bad_input_is_an_error_that_names_the_key() -> None:
    with pytest.raises(restitch.Error, match="cluster.preset: .*h100"):
        restitch.run(JOB | {"cluster": {"preset": "h1000"}})
    with pytest.raises(restitch.Error, match="absent.yaml"):
        restitch.run("absent.yaml")


def test_planning_neither_imports_torch_nor_forks() -> None:
    script = (
        "import os, sys, restitch; os.register_at_fork(before=lambda: os._exit(9));"
        "restitch.run('walkthrough'); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_module_is_the_command() -> None:
    words = [sys.executable, "-m", "restitch", "--version"]
    assert subprocess.check_output(words, text=True) == f"restitch {restitch.__version__}\n"


if __name__ == "__main__":
    support.main(__file__)
