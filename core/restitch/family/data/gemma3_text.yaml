# The language model of Gemma 3: a norm before and after each block.
version: 1
extends: decoder
model_types: [gemma3_text]
architectures: [Gemma3ForCausalLM]
checked: [vllm]
read: [megatron]
keys: {vocab_size: 262208, num_attention_heads: 8, num_key_value_heads: 4, head_dim: 256, tie_word_embeddings: true}
values: {qk_norm: true}
blocks:
  mlp_norm:
    - {norm: post_attention_layernorm, shape: [hidden], megatron: self_attention.linear_proj.post_layernorm}
    - {norm: pre_feedforward_layernorm, shape: [hidden], megatron: mlp.linear_fc1.layer_norm_*}
    - {norm: post_feedforward_layernorm, shape: [hidden], megatron: mlp.linear_fc2.post_layernorm}
frameworks:
  vllm:
    rules: [{match: ["*.embed_tokens.weight", "*model.norm.weight"], stage: every}]
  sglang:
    rules: [{match: "*.embed_tokens.weight", uncut: true}]
