# gpt-oss: attention sinks, biases everywhere, and stacked, transposed experts whose gate and up rows alternate.
version: 1
extends: decoder
model_types: [gpt_oss]
architectures: [GptOssForCausalLM]
checked: [vllm]
read: [megatron, torchtitan]
keys: {head_dim: 64, attention_bias: true, num_local_experts: 128}
values: {sparse: true, experts: num_local_experts, expert_width: intermediate_size}
shrink: [num_local_experts]
blocks:
  attention:
    - {tensor: sinks, shape: [heads], cut: 0, heads: heads, megatron: core_attention.softmax_offset}
    - {block: q}
    - {block: k}
    - {block: v}
    - {block: o}
  router:
    - {linear: router, shape: [experts, hidden], bias: true, cut: none, quantize: false, torchtitan: router.gate}
  experts: [{block: stacked_experts}]
  # Megatron puts a rank's gate rows before its up rows. Its experts are given as one grouped parameter, in which a pair of
  # rows is one tile for all of them.
  stacked_expert:
    - {tensor: gate_up_proj, shape: [2 * expert_width, hidden], transposed: true, cut: 0, heads: expert_width,
       vllm: w13_weight, megatron: {name: linear_fc1.weight, segments: [1, 1]}, torchtitan: mlp1_weight_EGD}
    - {tensor: gate_up_proj_bias, shape: [2 * expert_width], quantize: false, cut: 0, heads: expert_width,
       vllm: w13_bias, megatron: {name: linear_fc1.bias, segments: [1, 1]}, torchtitan: mlp1_bias_EG}
    - {tensor: down_proj, shape: [hidden, expert_width], transposed: true, cut: 1,
       vllm: w2_weight, megatron: linear_fc2.weight, torchtitan: mlp2_weight_EDF}
    - {tensor: down_proj_bias, shape: [hidden], quantize: false, cut: none,
       vllm: {name: w2_bias, first_rank_only: true}, megatron: linear_fc2.bias, torchtitan: mlp2_bias_ED}
frameworks:
  vllm:
    rename: [[.embed_tokens., .embedding.], [.self_attn., .attn.], [.qkv_proj., .qkv.]]
    rules:
      - {match: [model.embed_tokens.weight, model.norm.weight, lm_head.weight], stage: every}
      - {match: lm_head.weight, held: not tied}
  sglang:
    rules: [{match: lm_head.weight, stage: every}]
