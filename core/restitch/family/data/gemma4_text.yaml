# The language model of Gemma 4. Global layers have wider heads and may use their keys as values; experts run beside the MLP.
version: 1
extends: gemma3_text
model_types: [gemma4_text]
architectures: [Gemma4ForCausalLM]
read: [vllm]
keys:
  vocab_size: 262144
  layer_types: []
  global_head_dim: 512
  num_global_key_value_heads: num_key_value_heads
  attention_k_eq_v: false
  num_kv_shared_layers: 0
  use_double_wide_mlp: false
  enable_moe_block: false
  num_experts:
  hidden_size_per_layer_input: 256
  vocab_size_per_layer_input: 262144
  per_layer_config: []
values:
  global: layer == layers - 1 or (layer_types[layer] == 'full_attention' if layer_types else (layer + 1) % 6 == 0)
  keys_are_values: global and attention_k_eq_v
  shares_kv: layer >= layers - num_kv_shared_layers
  dense_width: 2 * intermediate_size if use_double_wide_mlp and shares_kv and layers > num_kv_shared_layers else intermediate_size
  experts: num_experts
  per_layer: hidden_size_per_layer_input
checks:
  - {that: not per_layer_config, key: per_layer_config, else: "give global_head_dim and num_global_key_value_heads in its place"}
shrink: [num_experts, global_head_dim, vocab_size_per_layer_input, hidden_size_per_layer_input]
blocks:
  embedding:
    - {tensor: embed_tokens.weight, shape: [vocab_size, hidden], cut: 0, role: embedding, stage: first,
       megatron: embedding.word_embeddings.weight, torchtitan: tok_embeddings.weight}
    - {block: per_layer_embedding, if: per_layer, stage: first, quantize: false}
  per_layer_embedding:
    - {tensor: embed_tokens_per_layer.weight, shape: [vocab_size_per_layer_input, layers * per_layer], cut: 0, padded: true}
    - {linear: per_layer_model_projection, shape: [layers * per_layer, hidden], cut: 0}
    - {norm: per_layer_projection_norm, shape: [per_layer]}
  layer:
    - {block: attention, as: self_attn, role: attention, megatron: self_attention, torchtitan: attention,
       with: {head_size: global_head_dim if global else head_dim, kv_heads: num_global_key_value_heads if keys_are_values else kv_heads}}
    - {block: feed_forward}
    - {block: attention_norm}
    - {block: mlp_norm}
    - {tensor: layer_scalar, shape: [1], cut: none, trained: false}
    - {block: per_layer_input, if: per_layer}
    - {block: moe, if: enable_moe_block, megatron: mlp}
  attention:
    - {block: q}
    - {block: k, if: not shares_kv and not keys_are_values}
    - {block: v, if: not shares_kv and not keys_are_values}
    - {linear: k_proj, if: not shares_kv and keys_are_values, shape: [kv_heads * head_size, hidden], bias: qkv_bias, cut: 0, kv_heads: kv_heads,
       vllm: {name: qkv_proj, copies: 2}, megatron: {name: linear_qkv, interleave: kv_heads, copies: 2},
       torchtitan: {name: qkv_linear.wqkv, interleave: kv_heads}}
    - {block: o}
    - {norm: q_norm, shape: [head_size], megatron: q_layernorm}
    - {norm: k_norm, if: not shares_kv, shape: [head_size], megatron: k_layernorm}
  per_layer_input:
    - {linear: per_layer_input_gate, shape: [per_layer, hidden], cut: none}
    - {linear: per_layer_projection, shape: [hidden, per_layer], cut: none}
    - {norm: post_per_layer_input_norm, shape: [hidden]}
  moe:
    - {linear: router.proj, shape: [experts, hidden], cut: none, quantize: false, megatron: router}
    - {tensor: router.scale, shape: [hidden], cut: none}
    - {tensor: router.per_expert_scale, shape: [experts], cut: none, vllm: moe.per_expert_scale}
    - {block: stacked_experts, vllm: moe}
    - {norm: post_feedforward_layernorm_1, shape: [hidden]}
    - {norm: post_feedforward_layernorm_2, shape: [hidden]}
    - {norm: pre_feedforward_layernorm_2, shape: [hidden]}
frameworks:
  sglang: {rules: []}
