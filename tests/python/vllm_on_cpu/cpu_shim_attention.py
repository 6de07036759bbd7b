"""The two kernels of vLLM's CPU attention, in PyTorch; and an attention that does nothing."""

import torch
from vllm.model_executor.layers.fused_moe import cpu_fused_moe
from vllm.v1.attention.backends import cpu_attn


class PagedAttention(cpu_attn._PagedAttention):
    @staticmethod
    def split_kv_cache(cache, heads, head_size, *_):
        return cache[0].view(-1, heads, head_size), cache[1].view(-1, heads, head_size)

    @staticmethod
    def write_to_paged_cache(key, value, keys, values, slots, *_):
        keys[slots.flatten()], values[slots.flatten()] = key, value

    @staticmethod
    def forward_decode(out, query, keys, values, tables, lengths, _max, _dtype, _heads, scale, *_):
        for i, length in enumerate(lengths.tolist()):
            at = torch.arange(length)
            slots = tables[i][at // 16].long() * 16 + at % 16
            out[i] = torch.nn.functional.scaled_dot_product_attention(
                query[i][:, None],
                keys[slots].transpose(0, 1),
                values[slots].transpose(0, 1),
                scale=scale,
                enable_gqa=True,
            )[:, 0]


cpu_attn._get_paged_attn_impl = lambda: PagedAttention
cpu_fused_moe.IPEXFusedMOE = (
    cpu_fused_moe.CPUFusedMOE
)  # vLLM's own PyTorch MoE, which has no expert parallelism
Backend = cpu_attn.TorchSDPABackend


class NoBackend(Backend):
    """Lets MLA and attention sinks construct, as they do on a GPU. It cannot run."""

    @staticmethod
    def get_impl_cls():
        return type("NoImpl", (), {"__init__": lambda *a, **k: None})
