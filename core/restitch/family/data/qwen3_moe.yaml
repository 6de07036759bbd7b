# Qwen3 with experts.
version: 1
extends: qwen3
model_types: [qwen3_moe]
architectures: [Qwen3MoeForCausalLM]
checked: [vllm, megatron, torchtitan, transformers]
keys:
  num_experts:
  num_local_experts:
  decoder_sparse_step: 1
  mlp_only_layers: []
values:
  experts: num_local_experts if given(num_local_experts) and not given(num_experts) else num_experts
  sparse: experts > 0 and (layer + 1) % decoder_sparse_step == 0 and not layer in mlp_only_layers
shrink: [num_experts, num_local_experts]
frameworks:
  vllm:
    rules:
      - {match: ["*.embed_tokens.weight", "*model.norm.weight", lm_head.weight], stage: every}
      - {match: "*.o_proj.bias", held: false}
  sglang:
    rules: [{match: lm_head.weight, stage: every}]
