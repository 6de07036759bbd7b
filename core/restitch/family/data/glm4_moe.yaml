# GLM-4.5 to GLM-4.7: grouped-query attention with DeepSeek's experts.
version: 1
extends: deepseek_moe
model_types: [glm4_moe]
architectures: [Glm4MoeForCausalLM]
checked: [vllm]
keys: {use_qk_norm: false, first_k_dense_replace: 1, n_shared_experts: 1}
values: {o_bias: false, qk_norm: use_qk_norm, router_bias: true}
frameworks:
  vllm:
    rules:
      - {match: lm_head.weight, held: not tied}
      - {match: "*.mlp.gate.weight", dtype: float32}
  sglang:
    rules: [{match: lm_head.weight, stage: every}]
