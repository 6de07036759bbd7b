# SkyRL's run_megatron_dapo_qwen3_235b_a22b_lora.sh (08bbcca7): only LoRA adapters move, between Megatron and engines on the same GPUs.
weight_sync:
  model: Qwen3-235B-A22B
  lora: {rank: 128, modules: all-linear}
  colocated: true
  source: {framework: megatron, gpus: 32, tp: 4, pp: 4, ep: 8, etp: 1, last_stage_layers: 16}
  target: {framework: vllm, gpus: 32, tp: 16}
