# The language model of Qwen3.5 and 3.6, dense or with experts: Qwen3-Next with the DeltaNet's inputs apart.
version: 1
extends: qwen3_next
model_types: [qwen3_5_text, qwen3_5_moe_text]
architectures: [Qwen3_5ForCausalLM, Qwen3_5MoeForCausalLM]
read: [vllm, megatron, torchtitan]
keys: {num_experts: 0, mtp_num_hidden_layers: 0}
values: {sparse: experts > 0}
blocks:
  delta_net_inputs:
    - {linear: in_proj_qkv, shape: [2 * key_width + value_width, hidden], cut: 0, heads: key_heads,
       segments: [key_width, key_width, value_width], vllm: in_proj_qkvz, megatron: in_proj}
    - {linear: in_proj_z, shape: [value_width, hidden], cut: 0, heads: value_heads, vllm: in_proj_qkvz, megatron: in_proj}
    - {linear: in_proj_b, shape: [value_heads, hidden], cut: 0, heads: value_heads, quantize: false, vllm: in_proj_ba, megatron: in_proj}
    - {linear: in_proj_a, shape: [value_heads, hidden], cut: 0, heads: value_heads, quantize: false, vllm: in_proj_ba, megatron: in_proj}
frameworks:
  vllm:
    rules: [{match: "*.embed_tokens.weight", stage: every}]
  sglang: {rules: []}
  torchtitan:
    note: torchtitan has three parameters for each fused q, k and v of the DeltaNet and the vision tower; here they share a buffer
