# GLM-5 to GLM-5.2: DeepSeek-V3.2, where a layer may share the indexer of an earlier one.
version: 1
extends: deepseek_v32
model_types: [glm_moe_dsa]
architectures: [GlmMoeDsaForCausalLM]
read: [vllm, megatron]
keys:
  index_n_heads: 32
  indexer_types: index_topk_pattern
  index_topk_pattern: []
  index_topk_freq: 1
  index_skip_topk_offset: 2
values:
  indexed: >-
    layer >= layers or (indexer_types[layer] == 'full' or indexer_types[layer] == 'F' if len(indexer_types)
    else layer < index_skip_topk_offset or (layer - index_skip_topk_offset + 1) % index_topk_freq == 0)
