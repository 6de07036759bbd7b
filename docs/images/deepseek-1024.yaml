# DeepSeek-V3 from 512 trainer GPUs to 16 engines of 32 GPUs that keep their experts whole.
weight_sync:
  model: DeepSeek-V3
  source: {framework: megatron, gpus: 512, tp: 2, pp: 8, ep: 64, etp: 1, layers_per_stage: [8, 8, 8, 8, 8, 7, 7, 7]}
  target: {framework: vllm, gpus: 512, tp: 16, dp: 2, expert_parallel: true}
