# Phi-3 and Phi-4, whose checkpoints fuse q, k and v, and gate and up.
version: 1
extends: decoder
model_types: [phi3]
architectures: [Phi3ForCausalLM]
checked: [vllm]
values: {qkv_bias: false}
blocks:
  attention:
    - {linear: qkv_proj, shape: [(heads + 2 * kv_heads) * head_size, hidden], cut: 0,
       segments: [{size: heads * head_size, heads: heads}, &kv {size: kv_heads * head_size, kv_heads: kv_heads}, *kv],
       megatron: {name: linear_qkv, interleave: kv_heads}, torchtitan: {name: qkv_linear.wqkv, interleave: kv_heads}}
    - {block: o}
  mlp:
    - {linear: gate_up_proj, shape: [2 * width, hidden], cut: 0, segments: [width, width], megatron: linear_fc1}
    - {linear: down_proj, shape: [hidden, width], cut: 1, megatron: linear_fc2, torchtitan: w2}
