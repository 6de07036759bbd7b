# The language model of Llama 4: stacked, transposed experts, and q and k rows in rotary pairs, which engines pull apart.
version: 1
extends: decoder
model_types: [llama4_text]
architectures: [Llama4ForCausalLM]
checked: [vllm]
keys: {head_dim: 128, num_local_experts: 16, intermediate_size_mlp: 16384, interleave_moe_layer_step: 1, moe_layers: []}
values:
  experts: num_local_experts
  sparse: layer in moe_layers if given(moe_layers) else interleave_moe_layer_step > 0 and (layer + 1) % interleave_moe_layer_step == 0
  dense_width: intermediate_size_mlp
  expert_width: intermediate_size
shrink: [num_local_experts, intermediate_size_mlp]
blocks:
  feed_forward:
    - {block: mlp, as: feed_forward, if: not sparse, role: mlp, with: {width: dense_width, biased: false}, megatron: mlp}
    - {block: moe, as: feed_forward, if: sparse, megatron: mlp, torchtitan: moe}
  moe:
    - {linear: router, shape: [experts, hidden], cut: none, quantize: false, torchtitan: router.gate}
    - {block: stacked_experts, transposed: true}
    - {block: mlp, as: shared_expert, role: shared_experts, with: {width: expert_width, biased: false},
       megatron: shared_experts, torchtitan: shared_experts}
frameworks:
  vllm:
    rules: &halves [{match: "*layers.*.self_attn.[qk]_proj.weight", rotary: halves}]
  sglang: {rules: *halves}
