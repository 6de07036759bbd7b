# NeMo-RL's grpo-deepseek-v3-64n8g-fp8-async-1off.yaml (0a3c512c): 256 Megatron GPUs to sixteen FP8 engines.
weight_sync:
  model: DeepSeek-V3
  source: {framework: megatron, gpus: 256, pp: 16, ep: 16, first_stage_layers: 3, last_stage_layers: 2}
  target:
    framework: vllm
    gpus: 256
    tp: 16
    dtype: float8_e4m3fn
    rules: [{match: ["*a_proj*", "*b_proj*"], dtype: bfloat16}]
