# verl's checkpoint engine over NCCL: verl-project/verl, docs/advance/delta_weight_sync.md. Rank 0 assembles buckets of gathered
# tensors, which takes most of the time, and broadcasts them. Each engine rank gets them through CUDA IPC.
version: 1
basis: 6 pauses that verl publishes, from FSDP2 or VeOmni to SGLang; one that it publishes for vLLM is a quarter as long
method: broadcast
bucket: 2 GiB
quantize: target
packed: true
overlaps: true
pauses: 6
spread: 1.7
costs:
  copy: 5.29 GB/s  # fitted
  expert_copy: 1.97 GB/s  # fitted
  finish: 2.48 s  # fitted
  gather: 532 us  # Perplexity (arXiv 2510.27656), for each call to gather
  convert: 37 us  # the same, to fuse a tensor
  load: 23 us  # the same, to submit a copy
  quantize: 137 us  # Perplexity (arXiv 2510.27656)
  hop: 1 us  # assumed: NVLink's latency
  bucket: 1 ms  # assumed: a remote call
