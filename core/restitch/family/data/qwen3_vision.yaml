# The vision tower of Qwen3-VL and Qwen3.5, and where it stands beside a decoder.
version: 1
keys:
  vision_config.depth: 27
  vision_config.hidden_size: 1152
  vision_config.intermediate_size: 4304
  vision_config.num_heads: 16
  vision_config.in_channels: 3
  vision_config.patch_size: 16
  vision_config.spatial_merge_size: 2
  vision_config.temporal_patch_size: 2
  vision_config.out_hidden_size: 3584
  vision_config.num_position_embeddings: 2304
  vision_config.deepstack_visual_indexes: [8, 16, 24]
values:
  vision: vision_config.hidden_size
  vision_width: vision_config.intermediate_size
  patch: vision_config.patch_size
  merged: vision * vision_config.spatial_merge_size * vision_config.spatial_merge_size
  deepstack: len(vision_config.deepstack_visual_indexes)
shrink: [vision_config.depth, vision_config.hidden_size, vision_config.intermediate_size, vision_config.out_hidden_size,
         vision_config.num_position_embeddings, vision_config.patch_size]
blocks:
  model: [{block: vision_and_language}]
  vision_and_language:
    - {block: vision, as: model.visual, role: vision, stage: first, quantize: false,
       vllm: {name: visual, stage: every}, megatron: vision_model, torchtitan: vision_encoder}
    - {block: decoder, as: model.language_model, vllm: language_model.model, sglang: model, megatron: language_model, torchtitan: ""}
    - {block: head, vllm: language_model, sglang: "", megatron: language_model}
  vision:
    - {tensor: patch_embed.proj.weight, shape: [vision, vision_config.in_channels, vision_config.temporal_patch_size, patch, patch], cut: none}
    - {tensor: patch_embed.proj.bias, shape: [vision], cut: none}
    - {tensor: pos_embed.weight, shape: [vision_config.num_position_embeddings, vision], cut: none, sglang: {cut: 0}}
    - {block: vision_layer, as: "blocks.{n}", each: n, count: vision_config.depth, megatron: "decoder.layers.{n}"}
    - {block: merger, as: merger, with: {normed: vision}}
    - {block: merger, as: "deepstack_merger_list.{n}", each: n, count: deepstack, with: {normed: merged},
       megatron: "decoder.deepstack_merger_list.{n}"}
  vision_layer:
    - {norm: norm1, shape: [vision], bias: true, megatron: self_attention.linear_qkv.layer_norm_*}
    - {norm: norm2, shape: [vision], bias: true, megatron: mlp.linear_fc1.layer_norm_*}
    - {linear: attn.qkv, shape: [3 * vision, vision], bias: true, cut: 0, segments: [vision, vision, vision], heads: vision_config.num_heads,
       sglang: attn.qkv_proj, megatron: {name: self_attention.linear_qkv, interleave: vision_config.num_heads}}
    - {linear: attn.proj, shape: [vision, vision], bias: true, cut: 1, heads: vision_config.num_heads, megatron: self_attention.linear_proj}
    - {linear: mlp.linear_fc1, shape: [vision_width, vision], bias: true, cut: 0}
    - {linear: mlp.linear_fc2, shape: [vision, vision_width], bias: true, cut: 1}
  merger:
    - {norm: norm, shape: [normed], bias: true, megatron: patch_norm}
    - {linear: linear_fc1, shape: [merged, merged], bias: true, cut: 0}
    - {linear: linear_fc2, shape: [vision_config.out_hidden_size, merged], bias: true, cut: 1}
