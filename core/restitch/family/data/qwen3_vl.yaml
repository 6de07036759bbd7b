# Qwen3-VL.
version: 1
extends: [qwen3, qwen3_vision]
model_types: [qwen3_vl]
architectures: [Qwen3VLForConditionalGeneration]
read: [vllm, megatron]
keys: {head_dim: 128}
