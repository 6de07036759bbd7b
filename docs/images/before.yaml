# The baseline of the picture of Compare.
name: qwen3-30b
cluster: {preset: h100}
weight_sync:
  model: Qwen3-30B-A3B
  stack: miles-broadcast
  source: {framework: megatron, gpus: 16, tp: 4, ep: 8, etp: 1}
  target: {framework: sglang, gpus: 16, tp: 8, expert_parallel: true}
