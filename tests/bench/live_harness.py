"""What the benchmarks of the Python package share. Import it first: it moves to vLLM's Python."""

import importlib.util
import os
import sys

from harness import ROOT

if importlib.util.find_spec("vllm") is None:
    python = os.environ.pop("RESTITCH_VLLM_PYTHON", None)
    if python is None:
        sys.exit("This benchmark needs RESTITCH_VLLM_PYTHON; see docs/contributing.md.")
    os.execv(python, [python, *sys.argv])
sys.dont_write_bytecode = True
sys.path += [str(ROOT / "build" / "python"), str(ROOT / "tests" / "python")]
