# Qwen3-Next: gated DeltaNet in most layers, gated attention in the rest, and a gated shared expert.
version: 1
extends: qwen3_moe
model_types: [qwen3_next]
architectures: [Qwen3NextForCausalLM]
checked: [vllm]
read: [megatron]
keys:
  head_dim: 256
  layer_types: []
  full_attention_interval: 4
  linear_conv_kernel_dim: 4
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_num_key_heads: 16
  linear_num_value_heads: 32
  shared_expert_intermediate_size: 512
  mtp_num_hidden_layers: 1
  mtp_use_dedicated_embeddings: false
  attn_output_gate: true
  layer_scale: false
values:
  linear: layer_types[layer] == 'linear_attention' if layer_types else (layer + 1) % full_attention_interval != 0
  key_heads: linear_num_key_heads
  value_heads: linear_num_value_heads
  key_width: key_heads * linear_key_head_dim
  value_width: value_heads * linear_value_head_dim
  shared_width: shared_expert_intermediate_size
  mtp_layers: mtp_num_hidden_layers
checks:
  - {that: value_heads % key_heads == 0, key: linear_num_key_heads, else: "{key_heads} key heads must divide the {value_heads} value heads"}
  - {that: not layer_scale, key: layer_scale, else: this family has no layer scales}
  - {that: attn_output_gate, key: attn_output_gate, else: this family's attention is gated}
  - {that: not (mtp and mtp_use_dedicated_embeddings), key: mtp_use_dedicated_embeddings, else: this family's MTP layers share the embedding}
shrink: [shared_expert_intermediate_size, linear_key_head_dim, linear_value_head_dim]
blocks:
  model:
    - {block: decoder, as: model, megatron: "", torchtitan: ""}
    - {block: head}
    - {block: mtp, as: mtp, if: mtp, stage: last}
  layer:
    - {block: delta_net, as: linear_attn, if: linear, role: attention, megatron: self_attention, torchtitan: attn}
    - {block: attention, as: self_attn, if: not linear, role: attention, megatron: self_attention, torchtitan: attn}
    - {block: feed_forward}
    - {norm: input_layernorm, if: linear, shape: [hidden], megatron: self_attention.in_proj.layer_norm_*, torchtitan: attention_norm}
    - {block: attention_norm, if: not linear}
    - {block: mlp_norm}
  # Each head has its query, then its gate. Megatron puts a group's gates after its queries.
  q:
    - {linear: q_proj, shape: [2 * heads * head_size, hidden], bias: qkv_bias, cut: 0, heads: heads, vllm: qkv_proj,
       megatron: {name: linear_qkv, interleave: kv_heads, segments: [head_size, head_size]}, torchtitan: wq}
  k:
    - {linear: k_proj, shape: [kv_heads * head_size, hidden], bias: qkv_bias, cut: 0, kv_heads: kv_heads, vllm: qkv_proj,
       megatron: {name: linear_qkv, interleave: kv_heads}, torchtitan: wk}
  v:
    - {linear: v_proj, shape: [kv_heads * head_size, hidden], bias: qkv_bias, cut: 0, kv_heads: kv_heads, vllm: qkv_proj,
       megatron: {name: linear_qkv, interleave: kv_heads}, torchtitan: wv}
  delta_net:
    - {tensor: dt_bias, shape: [value_heads], cut: 0, heads: value_heads}
    - {tensor: A_log, shape: [value_heads], cut: 0, heads: value_heads, vllm: {dtype: float32}}
    - {tensor: conv1d.weight, shape: [2 * key_width + value_width, 1, linear_conv_kernel_dim], cut: 0, heads: key_heads,
       segments: [key_width, key_width, value_width]}
    - {block: delta_net_inputs}
    - {norm: norm, shape: [linear_value_head_dim], megatron: out_norm}
    - {linear: out_proj, shape: [hidden, value_width], cut: 1, heads: value_heads}
  # The checkpoint has q, k, v and z for one key head after another. Megatron sorts them by kind.
  delta_net_inputs:
    - {linear: in_proj_qkvz, shape: [2 * key_width + 2 * value_width, hidden], cut: 0, heads: key_heads,
       vllm: in_proj, sglang: in_proj_qkvz,
       megatron: {name: in_proj, segments: [linear_key_head_dim, linear_key_head_dim, value_width / key_heads, value_width / key_heads]}}
    - {linear: in_proj_ba, shape: [2 * value_heads, hidden], cut: 0, heads: key_heads, quantize: false,
       vllm: in_proj, sglang: in_proj_ba,
       megatron: {name: in_proj, segments: [value_heads / key_heads, value_heads / key_heads]}}
  shared_experts:
    - {block: mlp, as: shared_expert, megatron: shared_experts, torchtitan: shared_experts}
    - {linear: shared_expert_gate, shape: [1, hidden], cut: none, quantize: false,
       megatron: shared_experts.gate_*, torchtitan: shared_experts.gate}
  mtp:
    - {norm: pre_fc_norm_embedding, shape: [hidden], megatron: layers.0.enorm}
    - {norm: pre_fc_norm_hidden, shape: [hidden], megatron: layers.0.hnorm}
    - {linear: fc, shape: [hidden, 2 * hidden], cut: 0, quantize: false, megatron: layers.0.eh_proj}
    - {block: layer, as: "layers.{depth}", each: depth, count: mtp_layers, with: {layer: layers + depth, linear: false},
       megatron: "layers.{depth}.mtp_model_layer"}
    - {norm: norm, shape: [hidden], megatron: layers.0.final_layernorm}
frameworks:
  vllm:
    rules:
      - {match: [model.embed_tokens.weight, lm_head.weight], stage: every}
      - {match: lm_head.weight, held: not tied}
      - {match: "*.self_attn.*.bias", held: false}
  megatron:
    note: Megatron stores the DeltaNet's output norm minus 1; its values are moved as they are
