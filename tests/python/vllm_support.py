"""Real vLLM on a CPU, through the platform plug-in in vllm_on_cpu/. Import this before vLLM."""

import copy
import json
import os
import sys
from typing import Any

from support import ROOT, Json

_PLUG_IN = str(ROOT / "tests" / "python" / "vllm_on_cpu")
sys.path.append(_PLUG_IN)
os.environ |= {
    "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), _PLUG_IN])),
    "PYTHONDONTWRITEBYTECODE": "1",
    # Every rendezvous stays on the loopback interface, and nothing goes online.
    "VLLM_HOST_IP": "127.0.0.1",
    "MASTER_ADDR": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_LOGGING_LEVEL": "ERROR",
    "OMP_NUM_THREADS": "1",
    "TORCHDYNAMO_DISABLE": "1",  # each worker would compile a few functions, which takes long
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_SLEEP_WHEN_IDLE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "all|all|all|all",
}

CONFIGS: dict[str, Json] = json.loads((ROOT / "tests/data/tiny_configs.json").read_text())


def trainer_model(config: Json) -> Any:
    """transformers' own model, in float32 and never quantised."""
    import transformers

    keys = {k: v for k, v in copy.deepcopy(config).items() if k != "quantization_config"}
    kind = getattr(transformers, config["architectures"][0])
    return kind(transformers.AutoConfig.for_model(**keys | {"torch_dtype": "float32"})).float()
