"""What the Python tests share. ctest gives them the built program in RESTITCH_PROGRAM."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("RESTITCH_PROGRAM", str(ROOT / "build" / "bin" / "restitch"))
SKIPPED = 77

Json = dict[str, Any]


def skip_without(*modules: str) -> None:
    for module in modules:
        package = module.partition(".")[0]
        if importlib.util.find_spec(package) is None or importlib.util.find_spec(module) is None:
            print(f"Skipped: {sys.executable} has no {module}; see docs/contributing.md")
            sys.exit(SKIPPED)


def main(file: str) -> None:
    """Runs a file of pytest's tests."""
    import pytest

    sys.exit(pytest.main([file, "-q", "-rs", "-p", "no:cacheprovider", *sys.argv[1:]]))


def restitch(*arguments: object, check: bool = True) -> subprocess.CompletedProcess[str]:
    words = [PROGRAM, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if check and done.returncode != 0:
        raise AssertionError(f"{words}: {done.stderr}")
    return done
