# DeepSeek-V3 and R1, and Kimi-K2: multi-head latent attention.
version: 1
extends: deepseek_moe
model_types: [deepseek_v3, kimi_k2]
architectures: [DeepseekV3ForCausalLM]
checked: [vllm, megatron, torchtitan]
keys:
  q_lora_rank: 0
  kv_lora_rank:
  qk_nope_head_dim:
  qk_rope_head_dim:
  v_head_dim:
values:
  kv_heads: heads
  head_dim: qk_nope_head_dim + qk_rope_head_dim
  kv_down_rows: kv_lora_rank + qk_rope_head_dim
shrink: [q_lora_rank, kv_lora_rank, qk_nope_head_dim, qk_rope_head_dim, v_head_dim]
blocks:
  attention: [{block: latent_attention}]
  attention_norm:
    - {norm: input_layernorm, shape: [hidden], torchtitan: attention_norm}
  latent_attention:
    - {block: whole_q, if: not q_lora_rank}
    - {block: latent_q, if: q_lora_rank}
    - {norm: kv_a_layernorm, shape: [kv_lora_rank], megatron: linear_kv_up_proj.layer_norm_*, torchtitan: kv_norm}
    - {linear: kv_b_proj, shape: [heads * (qk_nope_head_dim + v_head_dim), kv_lora_rank], cut: 0, heads: heads,
       megatron: linear_kv_up_proj, torchtitan: wkv_b}
    - {linear: o_proj, shape: [hidden, heads * v_head_dim], bias: o_bias, cut: 1, heads: heads, megatron: linear_proj, torchtitan: wo}
  whole_q:
    - {linear: q_proj, shape: [heads * head_dim, hidden], cut: 0, heads: heads, megatron: linear_q_proj, torchtitan: wq}
    - {linear: kv_a_proj_with_mqa, shape: [kv_down_rows, hidden], bias: qkv_bias, cut: none, megatron: linear_kv_down_proj, torchtitan: wkv_a}
  latent_q:
    - {linear: q_a_proj, shape: [q_lora_rank, hidden], bias: qkv_bias, cut: none,
       vllm: fused_qkv_a_proj, sglang: fused_qkv_a_proj_with_mqa, megatron: linear_q_down_proj, torchtitan: wq_a}
    - {norm: q_a_layernorm, shape: [q_lora_rank], megatron: linear_q_up_proj.layer_norm_*, torchtitan: q_norm}
    - {linear: q_b_proj, shape: [heads * head_dim, q_lora_rank], cut: 0, heads: heads, megatron: linear_q_up_proj, torchtitan: wq_b}
    - {linear: kv_a_proj_with_mqa, shape: [kv_down_rows, hidden], bias: qkv_bias, cut: none,
       vllm: fused_qkv_a_proj, sglang: fused_qkv_a_proj_with_mqa, megatron: linear_kv_down_proj, torchtitan: wkv_a}
