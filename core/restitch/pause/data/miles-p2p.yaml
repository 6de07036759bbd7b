# Miles' P2P: radixark/miles, update_weight_from_distributed/p2p.py. Every rank of a stage gathers, runs SGLang's loader into a
# replica in pinned host memory, and writes that to its engine ranks with Mooncake. The last write of a bucket runs in the
# background, but the published pauses fit better without that overlap.
version: 1
basis: 5 pauses that Miles publishes, timed from when generation has stopped
method: write
bucket: 1 GiB
quantize: source
parallel_stages: true
pauses: 5
spread: 1.7
costs:
  gather: 82.1 us  # fitted, by one factor with convert and load
  convert: 5.71 us
  load: 3.55 us
  copy: 5.57 GB/s  # fitted
  wire: 2.13  # fitted: the writes start in host memory
  quantize: 137 us  # Perplexity (arXiv 2510.27656)
  post_process: 884 ms  # Miles' figure for Kimi-K2 in FP8
  bucket: 1 ms  # assumed: a remote call
  finish: 100 ms  # assumed
