# DeepSeek-V3.2: an indexer beside the latent attention, whole on every rank.
version: 1
extends: deepseek_v3
model_types: [deepseek_v32]
architectures: [DeepseekV32ForCausalLM]
read: [vllm]
keys: {index_head_dim: 128, index_n_heads: 64, first_k_dense_replace: 3, n_shared_experts: 1, num_experts: }
values:
  indexed: true
  experts: num_experts if given(num_experts) else n_routed_experts
shrink: [index_head_dim, num_experts]
blocks:
  attention:
    - {block: latent_attention}
    - {block: indexer, as: indexer, if: indexed, megatron: core_attention.indexer}
  indexer:
    - {linear: wq_b, shape: [index_n_heads * index_head_dim, q_lora_rank], cut: none, megatron: linear_wq_b}
    - {linear: wk, shape: [index_head_dim, hidden], cut: none, megatron: linear_wk}
    - {norm: k_norm, shape: [index_head_dim], bias: true}
    - {linear: weights_proj, shape: [index_n_heads, hidden], cut: none, quantize: false, megatron: linear_weights_proj}
