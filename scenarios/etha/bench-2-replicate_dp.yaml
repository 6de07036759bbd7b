# Etha's benchmark: mesh pair 2 of 8, with its replicate_dp placements.
cluster: {preset: h100, nodes: 2}
redistribute:
  source:
    mesh: [8, 1, 1, 1]
    placements: [Replicate(), Replicate(), Replicate(), Shard(1)]
  target:
    mesh: [1, 2, 2, 2]
    placements: [Replicate(), Replicate(), "_StridedShard(0, split_factor=2)", Shard(0)]
  tensors:
    - {name: w, shape: [16384, 16384], dtype: float32, count: 25}
