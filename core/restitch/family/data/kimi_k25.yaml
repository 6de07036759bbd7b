# Kimi-K2.5 to K2.7: Kimi-K2 with a vision tower.
version: 1
extends: deepseek_v3
model_types: [kimi_k25]
architectures: [KimiK25ForConditionalGeneration]
read: [vllm]
keys:
  vision_config.vt_num_hidden_layers: 27
  vision_config.vt_hidden_size: 1152
  vision_config.vt_intermediate_size: 4304
  vision_config.vt_num_attention_heads: 16
  vision_config.patch_size: 14
  vision_config.init_pos_emb_height: 64
  vision_config.init_pos_emb_width: 64
  vision_config.merge_kernel_size: [2, 2]
  vision_config.mm_projector_type: "'patchmerger'"
values:
  vision: vision_config.vt_hidden_size
  vision_heads: vision_config.vt_num_attention_heads
  merged: vision * vision_config.merge_kernel_size[0] * vision_config.merge_kernel_size[1]
  mtp_layers: 0
checks:
  - {that: vision_config.mm_projector_type == 'patchmerger', else: this family's projector is a patchmerger}
shrink: [vision_config.vt_num_hidden_layers, vision_config.vt_hidden_size, vision_config.vt_intermediate_size,
         vision_config.init_pos_emb_height, vision_config.init_pos_emb_width, vision_config.patch_size]
blocks:
  model:
    - {block: vision, role: vision, stage: first, quantize: false, vllm: {stage: every}, megatron: {uncut: true}}
    - {block: decoder, as: language_model.model, megatron: language_model, torchtitan: ""}
    - {block: head, as: language_model, torchtitan: ""}
  vision:
    - {tensor: vision_tower.patch_embed.proj.weight, shape: [vision, 3, vision_config.patch_size, vision_config.patch_size], cut: none}
    - {tensor: vision_tower.patch_embed.proj.bias, shape: [vision], cut: none}
    - {tensor: vision_tower.patch_embed.pos_emb.weight, cut: none,
       shape: [vision_config.init_pos_emb_height, vision_config.init_pos_emb_width, vision]}
    - {block: vision_layer, as: "vision_tower.encoder.blocks.{n}", each: n, count: vision_config.vt_num_hidden_layers}
    - {norm: vision_tower.encoder.final_layernorm, shape: [vision], bias: true}
    - {norm: mm_projector.pre_norm, shape: [vision], bias: true}
    - {linear: mm_projector.proj.0, shape: [merged, merged], bias: true, cut: none, vllm: mm_projector.linear_1}
    - {linear: mm_projector.proj.2, shape: [hidden, merged], bias: true, cut: none, vllm: mm_projector.linear_2}
  vision_layer:
    - {norm: norm0, shape: [vision], bias: true}
    - {norm: norm1, shape: [vision], bias: true}
    - {linear: wqkv, shape: [3 * vision, vision], bias: true, cut: 0, segments: [vision, vision, vision], heads: vision_heads}
    - {linear: wo, shape: [vision, vision], bias: true, cut: 1, heads: vision_heads}
    - {linear: mlp.fc0, shape: [vision_config.vt_intermediate_size, vision], bias: true, cut: 0}
    - {linear: mlp.fc1, shape: [vision, vision_config.vt_intermediate_size], bias: true, cut: 1}
