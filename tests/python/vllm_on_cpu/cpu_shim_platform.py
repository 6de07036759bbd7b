"""vLLM's own CPU platform, less its compiled kernels."""

import os

from vllm.platforms.cpu import CpuPlatform


class ShimPlatform(CpuPlatform):
    @classmethod
    def get_attn_backend_cls(cls, *args, **kwargs):
        layout_only = os.environ.get("SHIM_LAYOUT_ONLY") == "1"
        return "cpu_shim_attention." + ("NoBackend" if layout_only else "Backend")

    @classmethod
    def check_and_update_config(cls, vllm_config):
        vllm_config.cache_config.block_size = 16  # the only size without Intel's extension
        super().check_and_update_config(vllm_config)
        vllm_config.parallel_config.worker_cls = "cpu_shim_worker.Worker"
        vllm_config.compilation_config.custom_ops = ["none"]  # each op's forward_native
        scheduler = vllm_config.scheduler_config  # chunked prefill on a CPU needs Intel's extension
        scheduler.enable_chunked_prefill = scheduler.chunked_prefill_enabled = False
