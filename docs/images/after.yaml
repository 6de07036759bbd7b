# before.yaml with another stack and half the NICs.
name: qwen3-30b
cluster: {preset: h100, nic: {per_node: 4}}
weight_sync:
  model: Qwen3-30B-A3B
  stack: miles-p2p
  source: {framework: megatron, gpus: 16, tp: 4, ep: 8, etp: 1}
  target: {framework: sglang, gpus: 16, tp: 8, expert_parallel: true}
