# The trainer quantises, so FP8 weights and their block scales travel: about half the bytes.
cluster: {preset: ideal}
weight_sync:
  model: Qwen3-32B
  source: {framework: megatron, gpus: 16, tp: 4, pp: 2}
  target: {framework: vllm, gpus: 16, tp: 4, dtype: float8_e4m3fn, quantize: source}
