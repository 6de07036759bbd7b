# Qwen2 and Qwen2.5: biases on q, k and v alone.
version: 1
extends: decoder
model_types: [qwen2]
architectures: [Qwen2ForCausalLM]
checked: [vllm, megatron, transformers]
values: {qkv_bias: true, o_bias: false}
