# Whole experts on 128 trainer GPUs become slices on four TP32 engines: 45,395 tensors.
cluster: {preset: ideal}
weight_sync:
  model: DeepSeek-V3
  source: {framework: megatron, gpus: 128, pp: 8, ep: 16, layers_per_stage: [8, 8, 8, 8, 8, 8, 8, 5]}
  target: {framework: vllm, gpus: 128, tp: 32}
