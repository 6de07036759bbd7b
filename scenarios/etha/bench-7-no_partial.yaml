# Etha's benchmark: mesh pair 7 of 8, with its no_partial placements.
cluster: {preset: h100, nodes: 2}
redistribute:
  source:
    mesh: [4, 1, 2, 1]
    placements: [Replicate(), Shard(0), Replicate(), Shard(1)]
  target:
    mesh: [1, 1, 1, 8]
    placements: [Replicate(), Replicate(), "_StridedShard(0, split_factor=8)", Shard(0)]
  tensors:
    - {name: w, shape: [16384, 16384], dtype: float32, count: 25}
