# SkyRL's NCCL broadcast, tensor by tensor: vllm-project.github.io, 2026-08-22-rdt-weight-transfer.md.
version: 1
basis: 1 pause that vLLM publishes for SkyRL, with Qwen3-235B-A22B
method: broadcast
pauses: 1
spread: 1.7
costs:
  gather: 5.86 ms  # fitted, by one factor with convert and load
  convert: 407 us
  load: 253 us
  quantize: 137 us  # Perplexity (arXiv 2510.27656)
  hop: 1 us  # assumed: NVLink's latency
  finish: 100 ms  # assumed
