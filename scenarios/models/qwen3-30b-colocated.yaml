# Trainer and engines take turns on the same 16 GPUs, so part of each engine's weights is already there.
cluster: {preset: ideal}
weight_sync:
  model: Qwen3-30B-A3B
  colocated: true
  source: {framework: megatron, gpus: 16, tp: 2, pp: 2, ep: 8, etp: 1}
  target: {framework: vllm, gpus: 16, tp: 4}
