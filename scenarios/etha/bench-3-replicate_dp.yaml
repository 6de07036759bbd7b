# Etha's benchmark: mesh pair 3 of 8, with its replicate_dp placements.
cluster: {preset: h100, nodes: 2}
redistribute:
  source:
    mesh: [1, 2, 4, 1]
    placements: [Replicate(), Replicate(), Replicate(), Shard(1)]
  target:
    mesh: [8, 1, 1, 1]
    placements: [Replicate(), Replicate(), "_StridedShard(0, split_factor=1)", Shard(0)]
  tensors:
    - {name: w, shape: [16384, 16384], dtype: float32, count: 25}
