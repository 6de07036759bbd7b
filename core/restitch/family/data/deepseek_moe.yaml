# DeepSeek's experts, which GLM has too: dense first layers, shared experts, a router bias, and MTP layers.
version: 1
extends: decoder
keys:
  n_routed_experts: 0
  n_shared_experts: 0
  first_k_dense_replace: 0
  moe_layer_freq: 1
  mlp_layer_types: []
  topk_method: "'noaux_tc'"
  num_nextn_predict_layers: 0
values:
  experts: n_routed_experts
  sparse: >-
    experts > 0 and (mlp_layer_types[layer] == 'sparse' if layer < len(mlp_layer_types)
    else layer >= first_k_dense_replace and layer % moe_layer_freq == 0)
  shared_width: expert_width * n_shared_experts
  router_bias: topk_method == 'noaux_tc'
  mtp_layers: num_nextn_predict_layers
shrink: [n_routed_experts]
blocks:
  model:
    - {block: decoder, as: model, megatron: "", torchtitan: ""}
    - {block: head}
    - {block: next_layers}
frameworks:
  vllm:
    experts_on_every_stage: true
    rules: [{match: "*lm_head.weight", held: not tied}]
