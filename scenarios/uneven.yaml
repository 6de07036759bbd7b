# Shards that do not divide: a short one, an empty one, and Partial sums going to replicas.
cluster:
  preset: h100
redistribute:
  source:
    mesh: [2, 4]
    placements: [Partial(), Shard(0)]
  target:
    mesh: [2, 3]
    placements: [Replicate(), Shard(1)]
  tensors:
    # Five rows over four ranks are 2, 2, 1 and none.
    - {name: router, shape: [5, 100000], dtype: float32}
    - {name: experts, shape: [10, 1000, 512], dtype: float32}
