# Megatron to eight TP8 engines. The 94 layers do not divide by 4, and two ranks share each KV head.
cluster: {preset: ideal}
weight_sync:
  model: Qwen3-235B-A22B
  source:
    {framework: megatron, gpus: 64, tp: 4, cp: 2, pp: 4, ep: 16, etp: 1, layers_per_stage: [23, 24, 24, 23]}
  target: {framework: vllm, gpus: 64, tp: 8}
