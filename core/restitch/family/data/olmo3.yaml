# OLMo 2 and 3: norms after each block, and q and k norms over all heads, which stay whole.
version: 1
extends: decoder
model_types: [olmo3, olmo2]
architectures: [Olmo3ForCausalLM, Olmo2ForCausalLM]
read: [vllm]
values: {qk_norm: true}
blocks:
  qk_norms:
    - {norm: q_norm, shape: [heads * head_size], megatron: q_layernorm}
    - {norm: k_norm, shape: [kv_heads * head_size], megatron: k_layernorm}
  attention_norm: [{norm: post_attention_layernorm, shape: [hidden]}]
  mlp_norm: [{norm: post_feedforward_layernorm, shape: [hidden]}]
frameworks:
  vllm:
    rules: [{match: [model.embed_tokens.weight, model.norm.weight, lm_head.weight], stage: every}]
