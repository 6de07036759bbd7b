# Train on H100 and roll out on H20 in another data centre: one copy crosses the link.
cluster:
  pools:
    - {name: train, preset: h100, nodes: 2, site: east}
    - {name: rollout, preset: h20, nodes: 2, nic: {per_node: 4, bandwidth: 200 Gb/s}, site: west}
  links:
    - {between: [east, west], bandwidth: 100 Gb/s, latency: 30 ms}
weight_sync:
  model: Llama-3.1-70B
  source: {framework: fsdp2, gpus: 16, pool: train}
  target: {framework: vllm, gpus: 16, tp: 8, pool: rollout}
