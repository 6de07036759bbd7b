# Etha's benchmark: mesh pair 8 of 8, with its partial_dp placements.
cluster: {preset: h100, nodes: 2}
redistribute:
  source:
    mesh: [4, 2, 1, 1]
    placements: [Replicate(), Partial(sum), Replicate(), Shard(1)]
  target:
    mesh: [1, 1, 2, 4]
    placements: [Replicate(), Replicate(), "_StridedShard(0, split_factor=4)", Shard(0)]
  tensors:
    - {name: w, shape: [16384, 16384], dtype: float32, count: 25}
