# Start here: one matrix goes from four row shards on one node to a 2 x 2 mesh on another.
cluster:
  preset: h100
  gpus_per_node: 4
redistribute:
  source:
    mesh: [4]
    placements: [Shard(0)]
  target:
    mesh: [2, 2]
    placements: [Shard(0), Shard(1)]
  tensors:
    - name: weight
      shape: [8192, 8192]
      dtype: bfloat16
