# Qwen3.5 and 3.6, dense or with experts, with their vision tower.
version: 1
extends: [qwen3_5_text, qwen3_vision]
model_types: [qwen3_5, qwen3_5_moe]
architectures: [Qwen3_5ForConditionalGeneration, Qwen3_5MoeForConditionalGeneration]
read: [vllm, megatron, torchtitan]
values: {deepstack: 0}
blocks:
  model:
    - {block: vision_and_language}
    - {block: mtp, as: mtp, if: mtp, stage: last, megatron: language_model.mtp}
