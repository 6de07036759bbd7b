# Partial gradients are averaged, cast and resharded on the mesh that holds them.
cluster: {preset: h100}
redistribute:
  source: {mesh: [4, 8], ranks: 0-31, placements: [Partial(avg), Shard(1)]}
  target: {mesh: [4, 8], ranks: 0-31, placements: [Shard(0), Replicate()]}
  tensors:
    - {name: grad, shape: [8192, 8192], dtype: float32, target_dtype: bfloat16, count: 32}
