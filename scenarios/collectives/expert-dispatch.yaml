# Tokens go to their experts, and the expert on rank 2 is popular. Counts are elements.
cluster: {preset: h100, gpus_per_node: 2}
collective:
  op: all_to_all_v
  ranks: 0-3
  dtype: bfloat16
  counts:
    - [4e6, 2e6, 20e6, 6e6]
    - [1e6, 5e6, 24e6, 2e6]
    - [3e6, 3e6, 22e6, 4e6]
    - [0, 8e6, 18e6, 6e6]
