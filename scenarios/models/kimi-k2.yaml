# A trillion parameters, from 256 trainer GPUs to four TP32 engines that keep their experts whole.
cluster: {preset: ideal}
weight_sync:
  model: Kimi-K2
  source:
    {framework: megatron, gpus: 256, tp: 8, pp: 8, ep: 32, etp: 1, layers_per_stage: [8, 8, 8, 8, 8, 8, 8, 5]}
  target: {framework: vllm, gpus: 128, tp: 32, expert_parallel: true}
