# NeMo-RL's NCCL reshard: NVIDIA-NeMo/RL, nemo_rl/weight_sync/nccl_reshard_utils.py. The projections of MLPs and routed experts go
# from shard to shard, a layer's experts as one stack. All else follows by the packed broadcast, FP8's scales included.
version: 1
basis: 9 pauses that NeMo-RL publishes, 4 of them with its Python fallback
method: broadcast
reshard: ["*.mlp.gate_proj.weight", "*.mlp.up_proj.weight", "*.mlp.down_proj.weight", "*.experts.*_proj.weight",
          "*.experts.*.w?.weight", "*.experts.*_proj", "*.experts.*_proj.*[0-9]"]
quantize: source
bucket: 1600 MiB  # 2% of an H100
packed: true
all_rails: true
overlaps: true
pauses: 9
spread: 1.7
costs:
  call: 703 us  # fitted
  gather: 532 us  # Perplexity (arXiv 2510.27656), for each call to gather
  convert: 37 us  # the same, to fuse a tensor
  load: 23 us  # the same, to submit a copy
  quantize: 137 us  # Perplexity (arXiv 2510.27656)
  hop: 1 us  # assumed: NVLink's latency
  bucket: 1 ms  # assumed: a remote call
  finish: 100 ms  # assumed
