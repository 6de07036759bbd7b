# NeMo-RL's collective refit: NVIDIA-NeMo/RL, nemo_rl/utils/packed_tensor.py. All trainer ranks walk every tensor, and rank 0
# broadcasts packed buckets, two at a time, in a group of all ranks.
version: 1
basis: 2 pauses that NeMo-RL publishes, both of one job with DeepSeek-V3
method: broadcast
bucket: 1600 MiB  # 2% of an H100
packed: true
all_rails: true
overlaps: true
pauses: 2
spread: 1.7
costs:
  gather: 1.94 ms  # fitted, by one factor with convert and load
  convert: 135 us
  load: 83.8 us
  quantize: 137 us  # Perplexity (arXiv 2510.27656)
  hop: 1 us  # assumed: NVLink's latency
  bucket: 1 ms  # assumed: a remote call
  finish: 100 ms  # assumed
