# MiniMax-M2: Mixtral with a router bias, and q and k norms over all heads, which are cut with them.
version: 1
extends: mixtral
model_types: [minimax_m2]
architectures: [MiniMaxM2ForCausalLM]
read: [vllm, megatron]
keys: {head_dim: 128, use_qk_norm: true, use_routing_bias: true, qk_norm_type: "'per_layer'", shared_intermediate_size: 0}
values: {qk_norm: use_qk_norm}
checks:
  - {that: qk_norm_type == 'per_layer', key: qk_norm_type, else: this family's q and k norms are per_layer}
  - {that: not shared_intermediate_size, key: shared_intermediate_size, else: this family has no shared experts}
blocks:
  qk_norms:
    - {norm: q_norm, shape: [heads * head_size], cut: 0, heads: heads, megatron: q_layernorm}
    - {norm: k_norm, shape: [kv_heads * head_size], cut: 0, kv_heads: kv_heads, megatron: k_layernorm}
  router:
    - {linear: gate, shape: [experts, hidden], cut: none, quantize: false, vllm: {dtype: float32}, megatron: router, torchtitan: router.gate}
    - {tensor: e_score_correction_bias, if: use_routing_bias, shape: [experts], cut: none, dtype: float32, trained: false,
       megatron: router.expert_bias, torchtitan: expert_bias_E}
frameworks:
  vllm: {rules: []}
  sglang:
    rules: [{match: model.embed_tokens.weight, stage: every}]
