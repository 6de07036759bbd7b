# Nemotron-H and Nemotron 3: each layer is one of Mamba-2, attention, an MLP or experts. No MLP has a gate.
version: 1
extends: decoder
model_types: [nemotron_h]
architectures: [NemotronHForCausalLM]
read: [vllm, megatron]
keys:
  num_hidden_layers: len(layers_block_type)
  layers_block_type: hybrid_override_pattern
  hybrid_override_pattern:
  mtp_layers_block_type: mtp_hybrid_override_pattern
  mtp_hybrid_override_pattern: "'*E'"
  num_nextn_predict_layers: 0
  head_dim: attention_head_dim
  attention_head_dim: 128
  mamba_num_heads: 128
  mamba_head_dim: 64
  ssm_state_size: 128
  n_groups: 8
  mamba_n_groups: n_groups
  conv_kernel: 4
  mamba_d_conv: conv_kernel
  use_conv_bias: true
  mamba_conv_bias: use_conv_bias
  use_bias: false
  n_routed_experts:
  moe_shared_expert_intermediate_size:
  moe_latent_size: 0
values:
  qkv_bias: false
  router_bias: true
  mtp_layers: num_nextn_predict_layers
  experts: n_routed_experts
  expert_input: moe_latent_size if moe_latent_size else hidden
  inner: mamba_num_heads * mamba_head_dim
  state: mamba_n_groups * ssm_state_size
  mamba: kind == 'M' or kind == 'mamba' or kind == 'linear_attention'
  attends: kind == '*' or kind == 'attention' or kind == 'full_attention'
  dense: kind == '-' or kind == 'mlp'
  sparse: kind == 'E' or kind == 'moe'
shrink: [n_routed_experts, moe_shared_expert_intermediate_size, moe_latent_size, mamba_head_dim, ssm_state_size]
blocks:
  model:
    - {block: decoder, as: backbone, vllm: model, megatron: "", transformers5: model}
    - {block: head}
    - {block: next_layer, as: "mtp.layers.{n}", each: n, count: len(mtp_layers_block_type), if: mtp, stage: last,
       with: {kind: "mtp_layers_block_type[n]"}, megatron: "mtp.layers.0.mtp_model_layer.layers.{n}"}
  decoder:
    - {tensor: embeddings.weight, shape: [vocab_size, hidden], cut: 0, role: embedding, stage: first,
       vllm: embed_tokens.weight, megatron: embedding.word_embeddings.weight}
    - {block: layer, as: "layers.{layer}", each: layer, count: layers, with: {kind: "layers_block_type[layer]"},
       megatron: "decoder.layers.{local_layer}"}
    - {norm: norm_f, shape: [hidden], stage: last, megatron: decoder.final_norm}
  next_layer:
    - {norm: enorm, if: n == 0, shape: [hidden]}
    - {norm: hnorm, if: n == 0, shape: [hidden]}
    - {linear: eh_proj, if: n == 0, shape: [hidden, 2 * hidden], cut: 0, quantize: false}
    - {block: layer}
    - {norm: final_layernorm, if: n == len(mtp_layers_block_type) - 1, shape: [hidden]}
  layer:
    - {that: mamba or attends or dense or sparse, else: "'{kind}' is not a kind of layer; the kinds are M, *, - and E"}
    - {block: mamba, as: mixer, if: mamba, role: attention}
    - {block: attention, as: mixer, if: attends, role: attention, megatron: self_attention}
    - {block: mlp, as: mixer, if: dense, role: mlp, with: {width: dense_width}, megatron: mlp}
    - {block: moe, as: mixer, if: sparse, megatron: mlp}
    - {norm: norm, if: mamba, shape: [hidden], megatron: mixer.in_proj.layer_norm_*}
    - {norm: norm, if: attends, shape: [hidden], megatron: self_attention.linear_qkv.layer_norm_*}
    - {norm: norm, if: dense, shape: [hidden], megatron: mlp.linear_fc1.layer_norm_*}
    - {norm: norm, if: sparse, shape: [hidden], megatron: pre_mlp_layernorm}
  mamba:
    - {tensor: dt_bias, shape: [mamba_num_heads], cut: 0, heads: mamba_num_heads}
    - {tensor: A_log, shape: [mamba_num_heads], cut: 0, vllm: {name: A, dtype: float32}}
    - {tensor: D, shape: [mamba_num_heads], cut: 0}
    - {linear: in_proj, shape: [2 * inner + 2 * state + mamba_num_heads, hidden], bias: use_bias, cut: 0,
       segments: [inner, inner, &groups {size: state, kv_heads: mamba_n_groups}, *groups, mamba_num_heads]}
    - {tensor: conv1d.weight, shape: [inner + 2 * state, 1, mamba_d_conv], cut: 0, segments: [inner, *groups, *groups]}
    - {tensor: conv1d.bias, if: mamba_conv_bias, shape: [inner + 2 * state], cut: 0, segments: [inner, *groups, *groups]}
    - {norm: norm, shape: [inner], cut: 0}
    - {linear: out_proj, shape: [hidden, inner], bias: use_bias, cut: 1}
  mlp:
    - {linear: up_proj, shape: [width, hidden], bias: mlp_bias, cut: 0, megatron: linear_fc1}
    - {linear: down_proj, shape: [hidden, width], bias: mlp_bias, cut: 1, megatron: linear_fc2}
  moe:
    - {block: router}
    - {block: experts}
    - {block: mlp, as: shared_experts, role: shared_experts, with: {width: moe_shared_expert_intermediate_size}}
    - {linear: fc1_latent_proj, if: moe_latent_size, shape: [moe_latent_size, hidden], bias: mlp_bias, cut: none}
    - {linear: fc2_latent_proj, if: moe_latent_size, shape: [hidden, moe_latent_size], bias: mlp_bias, cut: none}
  expert:
    - {linear: up_proj, shape: [expert_width, expert_input], cut: 0,
       vllm: w13_*, megatron: "linear_fc1.*{local_expert}", transformers5: =up_proj}
    - {linear: down_proj, shape: [expert_input, expert_width], cut: 1,
       vllm: w2_*, megatron: "linear_fc2.*{local_expert}", transformers5: =down_proj}
frameworks:
  vllm:
    note: vLLM's loader turns Mamba's A_log into A; its values are moved as they are
    rules: [{match: [backbone.embeddings.weight, backbone.norm_f.weight, lm_head.weight], stage: every}]
