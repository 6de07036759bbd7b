# One NIC is dead and one slow; `auto` relays round them over NVLink, within a memory cap.
cluster:
  preset: h100
  faults:
    - {node: 2, nic: 3, bandwidth: dead}
    - {node: 0, nic: 0, bandwidth: 200 Gb/s}
redistribute:
  source: {mesh: [16], placements: [Shard(0)]}
  target: {mesh: [2, 8], placements: [Replicate(), Shard(1)]}
  tensors:
    - {name: w, shape: [8192, 28672], dtype: bfloat16, count: 32}
options: {extra_memory: 256 MiB}
