# Llama 4 with its vision tower.
version: 1
extends: llama4_text
model_types: [llama4]
architectures: [Llama4ForConditionalGeneration]
checked: [vllm]
keys:
  vision_config.num_hidden_layers: 34
  vision_config.hidden_size: 768
  vision_config.intermediate_size: 5632
  vision_config.num_attention_heads: 16
  vision_config.num_channels: 3
  vision_config.image_size: 448
  vision_config.patch_size: 14
  vision_config.vision_output_dim: 7680
  vision_config.projector_input_dim: 4096
  vision_config.projector_output_dim: 4096
values:
  vision: vision_config.hidden_size
  vision_width: vision_config.intermediate_size
  vision_heads: vision_config.num_attention_heads
  patch: vision_config.patch_size
  patches: (vision_config.image_size / patch) * (vision_config.image_size / patch)
shrink: [vision_config.num_hidden_layers, vision_config.hidden_size, vision_config.intermediate_size, vision_config.image_size,
         vision_config.vision_output_dim, vision_config.projector_input_dim, vision_config.projector_output_dim]
blocks:
  model:
    - {block: vision, role: vision, stage: first, quantize: false, vllm: {stage: every}}
    - {block: decoder, as: language_model.model, megatron: language_model, torchtitan: ""}
    - {block: head, as: language_model, torchtitan: ""}
  vision:
    - {block: vision_model, as: vision_model}
    - {linear: multi_modal_projector.linear_1, shape: [hidden, vision_config.vision_output_dim], cut: 0}
  vision_model:
    - {tensor: class_embedding, shape: [vision], cut: none}
    - {tensor: positional_embedding_vlm, shape: [patches + 1, vision], cut: none}
    - {linear: patch_embedding.linear, shape: [vision, vision_config.num_channels * patch * patch], cut: 0}
    - {norm: layernorm_pre, shape: [vision], bias: true}
    - {norm: layernorm_post, shape: [vision], bias: true}
    - {block: vision_layer, as: "model.layers.{n}", each: n, count: vision_config.num_hidden_layers}
    - {linear: vision_adapter.mlp.fc1, shape: [vision_config.projector_input_dim, vision_width], cut: 0}
    - {linear: vision_adapter.mlp.fc2, shape: [vision_config.projector_output_dim, vision_config.projector_output_dim], cut: 1}
  vision_layer:
    - {linear: self_attn.q_proj, shape: [vision, vision], bias: true, cut: 0, heads: vision_heads, vllm: self_attn.qkv_proj}
    - {linear: self_attn.k_proj, shape: [vision, vision], bias: true, cut: 0, heads: vision_heads, vllm: self_attn.qkv_proj}
    - {linear: self_attn.v_proj, shape: [vision, vision], bias: true, cut: 0, heads: vision_heads, vllm: self_attn.qkv_proj}
    - {linear: self_attn.o_proj, shape: [vision, vision], bias: true, cut: 1, heads: vision_heads}
    - {linear: mlp.fc1, shape: [vision_width, vision], bias: true, cut: 0}
    - {linear: mlp.fc2, shape: [vision, vision_width], bias: true, cut: 1}
    - {norm: input_layernorm, shape: [vision], bias: true}
    - {norm: post_attention_layernorm, shape: [vision], bias: true}
frameworks:
  vllm:
    rules: &halves [{match: "language_model.*.[qk]_proj.weight", rotary: halves}]
  sglang: {rules: *halves}
