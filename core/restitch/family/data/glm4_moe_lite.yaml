# GLM-4.7-Flash, which is built as DeepSeek-V3 is.
version: 1
extends: deepseek_v3
model_types: [glm4_moe_lite]
architectures: [Glm4MoeLiteForCausalLM]
read: [vllm]
keys: {first_k_dense_replace: 1, n_shared_experts: 1}
