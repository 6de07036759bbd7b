# The plain loop on GPUs: for each tensor, full_tensor(), a broadcast from rank 0, and load_weights.
version: 1
basis: the costs of calls that Perplexity publishes
method: broadcast
spread: 3
costs:
  gather: 532 us  # Perplexity (arXiv 2510.27656), for each call to gather
  convert: 37 us  # the same, to fuse a tensor
  load: 23 us  # the same, to submit a copy
  quantize: 137 us  # Perplexity (arXiv 2510.27656)
  hop: 1 us  # assumed: NVLink's latency
