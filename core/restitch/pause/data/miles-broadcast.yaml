# Miles' broadcast, which is also slime's: radixark/miles, update_weight_from_distributed/broadcast.py. Each pipeline stage
# gathers its own buckets. Its first rank then takes the engines' lock, and broadcasts tensor by tensor.
version: 1
basis: 4 pauses that Miles publishes, timed from when generation has stopped
method: broadcast
bucket: 1 GiB
quantize: source
parallel_stages: true
pauses: 4
spread: 1.7
costs:
  gather: 332 us  # fitted, by one factor with convert and load
  convert: 23.1 us
  load: 14.3 us
  hop: 750 ns  # fitted
  quantize: 137 us  # Perplexity (arXiv 2510.27656)
  post_process: 884 ms  # Miles' figure for Kimi-K2 in FP8
  bucket: 1 ms  # assumed: a remote call
  finish: 100 ms  # assumed
