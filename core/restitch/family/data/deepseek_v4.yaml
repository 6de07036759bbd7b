# DeepSeek-V4, under the names that transformers saves: compressed attention, hyper-connections and hash routing.
version: 1
extends: deepseek_moe
model_types: [deepseek_v4, deepseek_ref]
architectures: [DeepseekV4ForCausalLM]
read: [vllm, megatron]
keys:
  head_dim: 512
  q_lora_rank: 1024
  o_lora_rank: 1024
  o_groups: 8
  index_n_heads: 64
  index_head_dim: 128
  hc_mult: 4
  num_hash_layers: 3
  num_experts_per_tok: 6
  n_shared_experts: 1
  compress_ratios: []
  layer_types: []
  compress_rates.compressed_sparse_attention: 4
  compress_rates.heavily_compressed_attention: 128
values:
  sparse: true
  kv_heads: 1
  ratio: >-
    0 if layer >= layers
    else (4 if layer_types[layer] == 'compressed_sparse_attention' else 0 if layer_types[layer] == 'sliding_attention' else 128) if layer_types
    else compress_ratios[layer] if compress_ratios
    else 4 if layer > 2 and layer % 2 == 1 else 128
  hashed: mlp_layer_types[layer] == 'hash_moe' if layer < len(mlp_layer_types) else layer < num_hash_layers and layer < layers
  mix: (2 + hc_mult) * hc_mult
checks:
  - {that: compress_rates.compressed_sparse_attention == 4 and compress_rates.heavily_compressed_attention == 128,
     key: compress_rates, else: this family compresses by 4 and by 128}
  - {that: not mlp_bias, key: mlp_bias, else: this family has no biases in its MLPs}
shrink: [q_lora_rank, o_lora_rank, index_head_dim]
blocks:
  model:
    - {block: embedding, as: model, megatron: ""}
    - {block: layer, as: "model.layers.{layer}", each: layer, count: layers, megatron: "decoder.layers.{local_layer}"}
    - {block: last, as: model, stage: last, with: {mixer: "'hc_head.hc'"}, megatron: decoder}
    - {linear: head, shape: [vocab_size, hidden], cut: 0, role: head, stage: last, quantize: false,
       vllm: lm_head, megatron: output_layer, transformers: lm_head}
    - {block: next_layer, as: "mtp.{depth}", each: depth, count: mtp_layers, if: mtp, with: {layer: layers + depth}, stage: last,
       megatron: "mtp.layers.{depth}"}
  last:
    - {tensor: "{mixer}_fn", shape: [hc_mult, hc_mult * hidden], cut: none, dtype: float32, vllm: hc_head_fn, megatron: hc_head_fn}
    - {tensor: "{mixer}_base", shape: [hc_mult], cut: none, dtype: float32, vllm: hc_head_base, megatron: hc_head_base}
    - {tensor: "{mixer}_scale", shape: [1], cut: none, dtype: float32, vllm: hc_head_scale, megatron: hc_head_scale}
    - {norm: norm, shape: [hidden], megatron: final_layernorm}
  next_layer:
    - {norm: enorm, shape: [hidden]}
    - {norm: hnorm, shape: [hidden]}
    - {linear: e_proj, shape: [hidden, hidden], cut: none}
    - {linear: h_proj, shape: [hidden, hidden], cut: none}
    - {block: layer, megatron: mtp_model_layer}
    - {block: last, with: {mixer: "'hc_head'"}}
  layer:
    - {block: attention, as: attn, role: attention, megatron: self_attention, transformers: self_attn}
    - {block: moe, as: ffn, megatron: mlp, transformers: mlp}
    - {norm: attn_norm, shape: [hidden], megatron: input_layernorm, transformers: input_layernorm}
    - {norm: ffn_norm, shape: [hidden], megatron: pre_mlp_layernorm, transformers: post_attention_layernorm}
    - {block: connection, with: {around: "'attn'"}}
    - {block: connection, with: {around: "'ffn'"}}
  connection:
    - {tensor: "hc_{around}_fn", shape: [mix, hc_mult * hidden], cut: none, dtype: float32, transformers: "{around}_hc.fn"}
    - {tensor: "hc_{around}_base", shape: [mix], cut: none, dtype: float32, transformers: "{around}_hc.base"}
    - {tensor: "hc_{around}_scale", shape: [3], cut: none, dtype: float32, transformers: "{around}_hc.scale"}
  attention:
    - {tensor: attn_sink, shape: [heads], cut: 0, heads: heads, dtype: float32, megatron: core_attention.attn_sink, transformers: sinks}
    - {linear: wq_a, shape: [q_lora_rank, hidden], cut: none, vllm: fused_wqa_wkv, megatron: linear_q_down_proj, transformers: q_a_proj}
    - {norm: q_norm, shape: [q_lora_rank], megatron: q_layernorm, transformers: q_a_norm}
    - {linear: wq_b, shape: [heads * head_dim, q_lora_rank], cut: 0, heads: heads, megatron: linear_q_up_proj, transformers: q_b_proj}
    - {linear: wkv, shape: [head_dim, hidden], cut: none, vllm: fused_wqa_wkv, megatron: linear_kv_proj, transformers: kv_proj}
    - {norm: norm, shape: [head_dim], vllm: kv_norm, megatron: kv_layernorm, transformers: kv_norm}
    - {linear: wo_a, shape: [o_groups * o_lora_rank, heads * head_dim / o_groups], cut: 0, heads: o_groups,
       megatron: {name: =linear_o_group_proj, cut: none}, transformers: o_a_proj}
    - {linear: wo_b, shape: [hidden, o_groups * o_lora_rank], cut: 1, megatron: linear_proj, transformers: o_b_proj}
    - {block: compressor, as: compressor, if: ratio, with: {size: head_dim}}
    - {block: indexer, as: indexer, if: ratio == 4, transformers: compressor.indexer}
  compressor:
    - {linear: wkv, shape: [2 * size if ratio == 4 else size, hidden], cut: none, quantize: false, transformers: kv_proj}
    - {linear: wgate, shape: [2 * size if ratio == 4 else size, hidden], cut: none, quantize: false, transformers: gate_proj}
    - {tensor: ape, shape: [ratio, 2 * size if ratio == 4 else size], cut: none, dtype: float32, transformers: position_bias}
    - {norm: norm, shape: [size], transformers: kv_norm}
  indexer:
    - {linear: wq_b, shape: [index_n_heads * index_head_dim, q_lora_rank], cut: none, transformers: q_b_proj}
    - {linear: weights_proj, shape: [index_n_heads, hidden], cut: none, quantize: false, transformers: scorer.weights_proj}
    - {block: compressor, as: compressor, with: {size: index_head_dim}, transformers: ""}
  router:
    - {linear: gate, shape: [experts, hidden], cut: none, quantize: false, megatron: router}
    - {tensor: gate.tid2eid, if: hashed, shape: [vocab_size, num_experts_per_tok], cut: none, dtype: int64, trained: false,
       megatron: router.tid2eid}
    - {tensor: gate.bias, if: not hashed, shape: [experts], cut: none, dtype: float32, trained: false,
       vllm: gate.e_score_correction_bias, megatron: router.expert_bias, transformers: gate.e_score_correction_bias}
  expert: [{block: numbered_expert}]
  mlp:
    - {linear: w1, shape: [expert_width, hidden], cut: 0, vllm: gate_up_proj, megatron: linear_fc1, transformers: gate_proj}
    - {linear: w3, shape: [expert_width, hidden], cut: 0, vllm: gate_up_proj, megatron: linear_fc1, transformers: up_proj}
    - {linear: w2, shape: [hidden, expert_width], cut: 1, vllm: down_proj, megatron: linear_fc2, transformers: down_proj}
frameworks:
  vllm:
    note: vLLM pads each rank's attention sinks to 64, and its compressors were not read; they are whole, under the checkpoint's names
  megatron:
    note: the compressors, indexers and hyper-connections keep the checkpoint's names and are whole on every rank
