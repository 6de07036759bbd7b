# Mixtral: Mistral with experts in every layer.
version: 1
extends: mistral
model_types: [mixtral]
architectures: [MixtralForCausalLM]
checked: [vllm, transformers]
read: [sglang]
keys:
  num_local_experts:
values: {sparse: true, experts: num_local_experts, expert_width: intermediate_size}
shrink: [num_local_experts]
blocks:
  feed_forward:
    - {block: moe, as: block_sparse_moe, megatron: mlp, torchtitan: moe, transformers5: mlp}
  expert: [{block: numbered_expert}]
frameworks:
  vllm:
    rules: [{match: [model.embed_tokens.weight, model.norm.weight, lm_head.weight], stage: every}]
  sglang:
    rules: [{match: lm_head.weight, stage: every}]
