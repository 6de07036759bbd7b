# 80 MLP weights from two FSDP replicas to four engines of TP4.
cluster: {preset: h100}
redistribute:
  source: {mesh: [2, 8], ranks: 0-15, placements: [Replicate(), Shard(0)]}
  target: {mesh: [4, 4], ranks: 16-31, placements: [Replicate(), Shard(1)]}
  tensors:
    - {name: w, shape: [8192, 28672], dtype: bfloat16, count: 80}
