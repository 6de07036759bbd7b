# MiMo-7B: Qwen2 with multi-token prediction layers.
version: 1
extends: qwen2
model_types: [mimo]
architectures: [MiMoForCausalLM]
keys: {num_nextn_predict_layers: 0}
values: {mtp_layers: num_nextn_predict_layers}
blocks:
  model:
    - {block: decoder, as: model, megatron: "", torchtitan: ""}
    - {block: head}
    - {block: next_layer, as: "model.mtp_layers.{n}", each: n, count: mtp_layers, if: mtp, stage: last, megatron: "mtp.layers.{n}"}
  next_layer:
    - {norm: token_layernorm, shape: [hidden], megatron: enorm}
    - {norm: hidden_layernorm, shape: [hidden], megatron: hnorm}
    - {linear: input_proj, shape: [hidden, 2 * hidden], cut: none, quantize: false, megatron: {name: eh_proj, cut: 0}}
    - {block: layer, vllm: mtp_block, megatron: mtp_model_layer}
    - {norm: final_layernorm, shape: [hidden]}
