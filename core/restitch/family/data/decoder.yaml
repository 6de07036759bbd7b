# The blocks that most families share: a decoder with grouped-query attention and a gated MLP or experts.
version: 1
keys:
  num_hidden_layers:
  hidden_size:
  vocab_size:
  num_attention_heads:
  intermediate_size:
  moe_intermediate_size:
  num_key_value_heads: num_attention_heads
  head_dim: hidden_size / num_attention_heads
  tie_word_embeddings: false
  attention_bias: false
  mlp_bias: false
values:
  layers: num_hidden_layers
  tied: tie_word_embeddings
  mtp_layers: 0
  hidden: hidden_size
  heads: num_attention_heads
  kv_heads: num_key_value_heads
  head_size: head_dim
  qkv_bias: attention_bias
  o_bias: qkv_bias
  qk_norm: false
  dense_width: intermediate_size
  dense_bias: false
  sparse: false
  expert_width: moe_intermediate_size
  shared_width: 0
  router_bias: false
checks:
  - {that: layers > 0, key: num_hidden_layers, else: a model needs at least 1 layer}
  - {that: heads % kv_heads == 0, key: num_key_value_heads, else: "{kv_heads} KV heads must divide the {heads} attention heads"}
  - {that: head_dim > 0, key: hidden_size, else: "{hidden} is too small for {heads} heads; give `head_dim`"}
shrink: [vocab_size, intermediate_size, moe_intermediate_size, head_dim]
blocks:
  model:
    - {block: decoder, as: model, megatron: "", torchtitan: ""}
    - {block: head}
  decoder:
    - {block: embedding}
    - {block: layer, as: "layers.{layer}", each: layer, count: layers, megatron: "decoder.layers.{local_layer}"}
    - {norm: norm, shape: [hidden], stage: last, megatron: decoder.final_layernorm}
  embedding:
    - {tensor: embed_tokens.weight, shape: [vocab_size, hidden], cut: 0, role: embedding, stage: first,
       megatron: embedding.word_embeddings.weight, torchtitan: tok_embeddings.weight}
  head:
    - {linear: lm_head, shape: [vocab_size, hidden], cut: 0, role: head, stage: last, quantize: false, megatron: output_layer}
  layer:
    - {block: attention, as: self_attn, role: attention, megatron: self_attention, torchtitan: attention}
    - {block: feed_forward}
    - {block: attention_norm}
    - {block: mlp_norm}
  attention_norm:
    - {norm: input_layernorm, shape: [hidden], megatron: self_attention.linear_qkv.layer_norm_*, torchtitan: attention_norm}
  mlp_norm:
    - {norm: post_attention_layernorm, if: not sparse, shape: [hidden], megatron: mlp.linear_fc1.layer_norm_*, torchtitan: ffn_norm}
    - {norm: post_attention_layernorm, if: sparse, shape: [hidden], megatron: pre_mlp_layernorm, torchtitan: ffn_norm}
  attention:
    - {block: q}
    - {block: k}
    - {block: v}
    - {block: o}
    - {block: qk_norms, if: qk_norm}
  q:
    - {linear: q_proj, shape: [heads * head_size, hidden], bias: qkv_bias, cut: 0, heads: heads, vllm: qkv_proj,
       megatron: &megatron_qkv {name: linear_qkv, interleave: kv_heads},
       torchtitan: &titan_qkv {name: qkv_linear.wqkv, interleave: kv_heads}}
  k:
    - {linear: k_proj, shape: [kv_heads * head_size, hidden], bias: qkv_bias, cut: 0, kv_heads: kv_heads,
       vllm: qkv_proj, megatron: *megatron_qkv, torchtitan: *titan_qkv}
  v:
    - {linear: v_proj, shape: [kv_heads * head_size, hidden], bias: qkv_bias, cut: 0, kv_heads: kv_heads,
       vllm: qkv_proj, megatron: *megatron_qkv, torchtitan: *titan_qkv}
  o:
    - {linear: o_proj, shape: [hidden, heads * head_size], bias: o_bias, cut: 1, heads: heads, megatron: linear_proj, torchtitan: wo}
  qk_norms:
    - {norm: q_norm, shape: [head_size], megatron: q_layernorm}
    - {norm: k_norm, shape: [head_size], megatron: k_layernorm}
  feed_forward:
    - {block: mlp, as: mlp, if: not sparse, role: mlp, with: {width: dense_width, biased: dense_bias}, torchtitan: feed_forward}
    - {block: moe, as: mlp, if: sparse, torchtitan: moe}
  mlp:
    - {linear: gate_proj, shape: [width, hidden], bias: biased, cut: 0, vllm: gate_up_proj, megatron: linear_fc1, torchtitan: w1}
    - {linear: up_proj, shape: [width, hidden], bias: biased, cut: 0, vllm: gate_up_proj, megatron: linear_fc1, torchtitan: w3}
    - {linear: down_proj, shape: [hidden, width], bias: biased, cut: 1, megatron: linear_fc2, torchtitan: w2}
  moe:
    - {block: router}
    - {block: experts}
    - {block: shared_experts, if: shared_width > 0, role: shared_experts, with: {width: shared_width, biased: false}}
  router:
    - {linear: gate, shape: [experts, hidden], cut: none, quantize: false, megatron: router, torchtitan: router.gate}
    - {tensor: gate.e_score_correction_bias, if: router_bias, shape: [experts], cut: none, dtype: float32, trained: false,
       megatron: router.expert_bias, torchtitan: expert_bias_E}
  experts:
    - {block: expert, as: "experts.{expert}", experts: experts,
       vllm: experts, megatron: experts, torchtitan: routed_experts.inner_experts, transformers5: experts}
  expert:
    - {linear: gate_proj, shape: [expert_width, hidden], cut: 0,
       vllm: w13_*, megatron: "linear_fc1.*{local_expert}", torchtitan: =w1_EFD, transformers5: =gate_up_proj}
    - {linear: up_proj, shape: [expert_width, hidden], cut: 0,
       vllm: w13_*, megatron: "linear_fc1.*{local_expert}", torchtitan: =w3_EFD, transformers5: =gate_up_proj}
    - {linear: down_proj, shape: [hidden, expert_width], cut: 1,
       vllm: w2_*, megatron: "linear_fc2.*{local_expert}", torchtitan: =w2_EDF, transformers5: =down_proj}
  shared_experts:
    - {block: mlp, as: shared_experts}

  # Other forms of the blocks above, for families to choose.
  numbered_expert:
    - {linear: w1, shape: [expert_width, hidden], cut: 0,
       vllm: w13_*, megatron: "linear_fc1.*{local_expert}", torchtitan: =w1_EFD, transformers5: =gate_up_proj}
    - {linear: w3, shape: [expert_width, hidden], cut: 0,
       vllm: w13_*, megatron: "linear_fc1.*{local_expert}", torchtitan: =w3_EFD, transformers5: =gate_up_proj}
    - {linear: w2, shape: [hidden, expert_width], cut: 1,
       vllm: w2_*, megatron: "linear_fc2.*{local_expert}", torchtitan: =w2_EDF, transformers5: =down_proj}
  stacked_experts:
    - {block: stacked_expert, as: experts, experts: experts, quantize: true, torchtitan: routed_experts.inner_experts}
  stacked_expert:
    - {tensor: gate_up_proj, shape: [2 * expert_width, hidden], cut: 0, segments: [expert_width, expert_width],
       vllm: w13_weight, megatron: "linear_fc1.weight{local_expert}"}
    - {tensor: down_proj, shape: [hidden, expert_width], cut: 1,
       vllm: w2_weight, megatron: "linear_fc2.weight{local_expert}", torchtitan: w2_EDF}
  # The multi-token prediction layers of DeepSeek and GLM, which follow the last layer.
  next_layers:
    - {block: next_layer, as: "model.layers.{layer}", each: depth, count: mtp_layers, if: mtp, with: {layer: layers + depth},
       stage: last, megatron: "mtp.layers.{depth}", torchtitan: "layers.{layer}"}
  next_layer:
    - {norm: enorm, shape: [hidden]}
    - {norm: hnorm, shape: [hidden]}
    - {linear: eh_proj, shape: [hidden, 2 * hidden], cut: none, quantize: false, megatron: {cut: 0}}
    - {block: layer, vllm: mtp_block, sglang: decoder, megatron: mtp_model_layer}
    - {norm: shared_head.norm, shape: [hidden], megatron: final_layernorm}
