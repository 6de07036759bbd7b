# Gemma 4 with its vision tower, which engines run through transformers and so keep whole.
version: 1
extends: gemma4_text
model_types: [gemma4]
architectures: [Gemma4ForConditionalGeneration]
read: [vllm]
keys:
  vision_config: []
  audio_config: []
  vision_config.num_hidden_layers: 16
  vision_config.hidden_size: 768
  vision_config.intermediate_size: 3072
  vision_config.num_attention_heads: 12
  vision_config.num_key_value_heads: 12
  vision_config.head_dim: 64
  vision_config.patch_size: 16
  vision_config.position_embedding_size: 10240
  vision_config.use_clipped_linears: false
  vision_config.standardize: false
values:
  vision: vision_config.hidden_size
  vision_width: vision_config.intermediate_size
  vision_q: vision_config.num_attention_heads * vision_config.head_dim
  vision_kv: vision_config.num_key_value_heads * vision_config.head_dim
checks:
  - {that: not audio_config, key: audio_config, else: "the audio tower is not known; to move the rest, set this key to null"}
shrink: [vision_config.num_hidden_layers, vision_config.hidden_size, vision_config.intermediate_size, vision_config.head_dim,
         vision_config.position_embedding_size, vision_config.patch_size]
blocks:
  model:
    - {block: vision, as: model, if: vision_config, role: vision, stage: first, quantize: false,
       vllm: {name: "", stage: every}, megatron: ""}
    - {block: decoder, as: model.language_model, vllm: language_model.model, megatron: language_model, torchtitan: ""}
    - {block: head, vllm: language_model, megatron: language_model}
  vision:
    - {tensor: vision_tower.std_bias, if: vision_config.standardize, shape: [vision], cut: none, trained: false}
    - {tensor: vision_tower.std_scale, if: vision_config.standardize, shape: [vision], cut: none, trained: false}
    - {tensor: vision_tower.patch_embedder.position_embedding_table, shape: [2, vision_config.position_embedding_size, vision], cut: none}
    - {linear: vision_tower.patch_embedder.input_proj, shape: [vision, 3 * vision_config.patch_size * vision_config.patch_size], cut: none}
    - {block: vision_layer, as: "vision_tower.encoder.layers.{n}", each: n, count: vision_config.num_hidden_layers}
    - {linear: embed_vision.embedding_projection, shape: [hidden, vision], cut: none}
  vision_layer:
    - {block: clipped, as: self_attn.q_proj, with: {rows: vision_q, columns: vision}}
    - {block: clipped, as: self_attn.k_proj, with: {rows: vision_kv, columns: vision}}
    - {block: clipped, as: self_attn.v_proj, with: {rows: vision_kv, columns: vision}}
    - {block: clipped, as: self_attn.o_proj, with: {rows: vision, columns: vision_q}}
    - {norm: self_attn.q_norm, shape: [vision_config.head_dim]}
    - {norm: self_attn.k_norm, shape: [vision_config.head_dim]}
    - {block: clipped, as: mlp.gate_proj, with: {rows: vision_width, columns: vision}}
    - {block: clipped, as: mlp.up_proj, with: {rows: vision_width, columns: vision}}
    - {block: clipped, as: mlp.down_proj, with: {rows: vision, columns: vision_width}}
    - {norm: input_layernorm, shape: [vision]}
    - {norm: post_attention_layernorm, shape: [vision]}
    - {norm: pre_feedforward_layernorm, shape: [vision]}
    - {norm: post_feedforward_layernorm, shape: [vision]}
  clipped:
    - {linear: linear, shape: [rows, columns], cut: none}
    - {block: bounds, if: vision_config.use_clipped_linears}
  bounds:
    - {tensor: input_min, shape: [], cut: none, trained: false}
    - {tensor: input_max, shape: [], cut: none, trained: false}
    - {tensor: output_min, shape: [], cut: none, trained: false}
    - {tensor: output_max, shape: [], cut: none, trained: false}
