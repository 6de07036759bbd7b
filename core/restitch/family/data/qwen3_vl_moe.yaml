# Qwen3-VL with experts, which are stacked as transformers 5 saves them: [experts, out, in].
version: 1
extends: [qwen3_moe, qwen3_vision]
model_types: [qwen3_vl_moe]
architectures: [Qwen3VLMoeForConditionalGeneration]
read: [vllm, megatron]
blocks:
  experts: [{block: stacked_experts}]
