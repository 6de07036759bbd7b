# SkyRL with vLLM's sharded Ray Direct Transport: vllm-project.github.io, 2026-08-22-rdt-weight-transfer.md. Engine ranks pull
# their slices over NIXL, in a pipeline. The real one gathers over TP only, which the fitted costs absorb.
version: 1
basis: 1 pause that vLLM publishes for SkyRL, with Qwen3-235B-A22B
method: pull
bucket: 1 GiB  # assumed
parallel_stages: true
overlaps: true
pauses: 1
spread: 1.7
costs:
  gather: 764 us  # fitted, by one factor with convert and load
  convert: 53.1 us
  load: 33 us
  quantize: 137 us  # Perplexity (arXiv 2510.27656)
  bucket: 1 ms  # assumed: a remote call
  finish: 100 ms  # assumed
