# Gemma 3 with its SigLIP vision tower.
version: 1
extends: gemma3_text
model_types: [gemma3]
architectures: [Gemma3ForConditionalGeneration]
checked: [vllm]
keys:
  vision_config.num_hidden_layers: 12
  vision_config.hidden_size: 768
  vision_config.intermediate_size: 3072
  vision_config.num_attention_heads: 12
  vision_config.num_channels: 3
  vision_config.image_size: 224
  vision_config.patch_size: 16
  vision_config.vision_use_head: true
values:
  vision: vision_config.hidden_size
  vision_heads: vision_config.num_attention_heads
  patch: vision_config.patch_size
  patches: (vision_config.image_size / patch) * (vision_config.image_size / patch)
shrink: [vision_config.num_hidden_layers, vision_config.hidden_size, vision_config.intermediate_size, vision_config.image_size]
blocks:
  model:
    - {block: vision, role: vision, stage: first, quantize: false, vllm: {stage: every}, megatron: {uncut: true}, transformers: model}
    - {block: decoder, as: language_model.model, megatron: language_model, torchtitan: "", transformers: model.language_model}
    - {block: head, as: language_model, torchtitan: "", transformers: ""}
  vision:
    - {block: siglip, as: vision_tower.vision_model, transformers5: vision_tower}
    - {tensor: multi_modal_projector.mm_input_projection_weight, shape: [vision, hidden], cut: none}
    - {norm: multi_modal_projector.mm_soft_emb_norm, shape: [vision]}
  siglip:
    - {tensor: embeddings.patch_embedding.weight, shape: [vision, vision_config.num_channels, patch, patch], cut: none}
    - {tensor: embeddings.patch_embedding.bias, shape: [vision], cut: none}
    - {tensor: embeddings.position_embedding.weight, shape: [patches, vision], cut: none, vllm: {cut: 0, padded: true}}
    - {block: vision_layer, as: "encoder.layers.{n}", each: n, count: vision_config.num_hidden_layers}
    - {norm: post_layernorm, shape: [vision], bias: true}
    - {block: pooling_head, as: head, if: vision_config.vision_use_head}
  vision_layer:
    - {norm: layer_norm1, shape: [vision], bias: true}
    - {linear: self_attn.q_proj, shape: [vision, vision], bias: true, cut: 0, heads: vision_heads, vllm: self_attn.qkv_proj}
    - {linear: self_attn.k_proj, shape: [vision, vision], bias: true, cut: 0, heads: vision_heads, vllm: self_attn.qkv_proj}
    - {linear: self_attn.v_proj, shape: [vision, vision], bias: true, cut: 0, heads: vision_heads, vllm: self_attn.qkv_proj}
    - {linear: self_attn.out_proj, shape: [vision, vision], bias: true, cut: 1, heads: vision_heads}
    - {norm: layer_norm2, shape: [vision], bias: true}
    - {block: vision_mlp, as: mlp}
  vision_mlp:
    - {linear: fc1, shape: [vision_config.intermediate_size, vision], bias: true, cut: 0}
    - {linear: fc2, shape: [vision, vision_config.intermediate_size], bias: true, cut: 1}
  pooling_head:
    - {tensor: probe, shape: [1, 1, vision], cut: none}
    - {tensor: attention.in_proj_weight, shape: [3 * vision, vision], cut: none}
    - {tensor: attention.in_proj_bias, shape: [3 * vision], cut: none}
    - {linear: attention.out_proj, shape: [vision, vision], bias: true, cut: none}
    - {norm: layernorm, shape: [vision], bias: true}
    - {block: vision_mlp, as: mlp}
