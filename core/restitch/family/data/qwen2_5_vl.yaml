# Qwen2.5-VL. Megatron-Bridge keeps the vision tower whole.
version: 1
extends: qwen2
model_types: [qwen2_5_vl]
architectures: [Qwen2_5_VLForConditionalGeneration]
checked: [vllm]
read: [megatron]
keys:
  vision_config.depth: 32
  vision_config.hidden_size: 3584
  vision_config.intermediate_size: 3420
  vision_config.num_heads: 16
  vision_config.in_channels: 3
  vision_config.patch_size: 14
  vision_config.spatial_merge_size: 2
  vision_config.temporal_patch_size: 2
  vision_config.out_hidden_size: 3584
values:
  vision: vision_config.hidden_size
  patch: vision_config.patch_size
  merged: vision * vision_config.spatial_merge_size * vision_config.spatial_merge_size
shrink: [vision_config.depth, vision_config.hidden_size, vision_config.intermediate_size, vision_config.out_hidden_size,
         vision_config.patch_size]
blocks:
  model:
    - {block: vision, as: visual, role: vision, stage: first, quantize: false,
       vllm: {stage: every}, megatron: {uncut: true}, transformers: model.visual}
    - {block: decoder, as: model, vllm: language_model.model, sglang: model, megatron: language_model, torchtitan: "",
       transformers: model.language_model}
    - {block: head, vllm: language_model, sglang: "", megatron: language_model}
  vision:
    - {tensor: patch_embed.proj.weight, shape: [vision, vision_config.in_channels, vision_config.temporal_patch_size, patch, patch], cut: none}
    - {block: vision_layer, as: "blocks.{n}", each: n, count: vision_config.depth, with: {width: vision_config.intermediate_size}}
    - {norm: merger.ln_q, shape: [vision]}
    - {linear: merger.mlp.0, shape: [merged, merged], bias: true, cut: 0}
    - {linear: merger.mlp.2, shape: [vision_config.out_hidden_size, merged], bias: true, cut: 1}
  vision_layer:
    - {norm: norm1, shape: [vision]}
    - {norm: norm2, shape: [vision]}
    - {linear: attn.qkv, shape: [3 * vision, vision], bias: true, cut: 0, segments: [vision, vision, vision], heads: vision_config.num_heads,
       sglang: attn.qkv_proj}
    - {linear: attn.proj, shape: [vision, vision], bias: true, cut: 1, heads: vision_config.num_heads}
    - {linear: mlp.gate_proj, shape: [width, vision], bias: true, cut: 0, vllm: mlp.gate_up_proj}
    - {linear: mlp.up_proj, shape: [width, vision], bias: true, cut: 0, vllm: mlp.gate_up_proj}
    - {linear: mlp.down_proj, shape: [vision, width], bias: true, cut: 1}
