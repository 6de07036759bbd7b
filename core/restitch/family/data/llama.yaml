# Llama 2 and 3, and the models that borrow its class.
version: 1
extends: decoder
model_types: [llama]
architectures: [LlamaForCausalLM]
checked: [vllm, megatron, torchtitan, transformers]
values: {dense_bias: mlp_bias}
frameworks:
  torchtitan:
    rules: [{match: "*.[qk]_proj.*", rotary: pairs}]
