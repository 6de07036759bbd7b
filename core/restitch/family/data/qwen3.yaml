# Qwen3: a norm on each q and k head.
version: 1
extends: decoder
model_types: [qwen3]
architectures: [Qwen3ForCausalLM]
checked: [vllm, megatron, torchtitan, transformers]
values: {qk_norm: true}
frameworks:
  vllm:
    rules: [{match: "*.o_proj.bias", held: false}]
