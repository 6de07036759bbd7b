# Mistral: Llama with no biases.
version: 1
extends: decoder
model_types: [mistral]
architectures: [MistralForCausalLM]
checked: [vllm]
read: [megatron]
values: {qkv_bias: false}
