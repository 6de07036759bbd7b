# NeMo-RL's checkpoint engine over NIXL, with experts sliced for each receiver: NVIDIA-NeMo/RL,
# docs/guides/checkpoint-engine-refit.md.
version: 1
basis: 2 pauses that NeMo-RL publishes, both of one job with DeepSeek-V3
method: pull
bucket: 4 GiB
overlaps: true
pauses: 2
spread: 1.7
costs:
  gather: 1.13 ms  # fitted, by one factor with convert and load
  convert: 78.6 us
  load: 48.8 us
  quantize: 137 us  # Perplexity (arXiv 2510.27656)
  bucket: 1 ms  # assumed: a remote call
  finish: 100 ms  # assumed
