# The dimensions of commonly trained models, as their makers publish them. `by` is the owner on the hub. `published` is what
# the hub's config adds, and `fp8` what that of the name with -FP8 adds.
version: 1
# Endings of a name on the hub that change no dimension.
endings: [Instruct, Thinking, Think, Base, Chat, it, pt, BF16, Exp, Terminus, SFT, DPO, v0.1, 8K, "0324", "0528", "0905", "2507"]
formats:
  - &fp8 {quantization_config: {quant_method: fp8, fmt: e4m3, activation_scheme: dynamic, weight_block_size: [128, 128]}}
  - &fp8_ue8m0 {quantization_config: {quant_method: fp8, weight_block_size: [128, 128], scale_fmt: ue8m0}}
models:
  - &llama {name: Llama-3.1-8B, by: meta-llama, model_type: llama, num_hidden_layers: 32, hidden_size: 4096, num_attention_heads: 32,
            num_key_value_heads: 8, head_dim: 128, intermediate_size: 14336, vocab_size: 128256}
  - &llama70 {<<: *llama, name: Llama-3.1-70B, num_hidden_layers: 80, hidden_size: 8192, num_attention_heads: 64, intermediate_size: 28672}
  - {<<: *llama, name: Llama-3.1-405B, num_hidden_layers: 126, hidden_size: 16384, num_attention_heads: 128, intermediate_size: 53248}
  - {<<: *llama, name: Llama-3-8B}
  - {<<: *llama70, name: Llama-3-70B}
  - {<<: *llama70, name: Llama-3.3-70B}
  - {<<: *llama, name: Llama-3.2-1B, num_hidden_layers: 16, hidden_size: 2048, head_dim: 64, intermediate_size: 8192, tie_word_embeddings: true}
  - {<<: *llama, name: Llama-3.2-3B, num_hidden_layers: 28, hidden_size: 3072, num_attention_heads: 24, intermediate_size: 8192,
     tie_word_embeddings: true}
  - &llama4 {<<: *llama, name: Llama-4-Scout-17B-16E, model_type: llama4, num_hidden_layers: 48, hidden_size: 5120, num_attention_heads: 40,
             intermediate_size: 8192, intermediate_size_mlp: 16384, num_local_experts: 16, vocab_size: 202048,
             vision_config: {hidden_size: 1408, image_size: 336, vision_output_dim: 4096}}
  - {<<: *llama4, name: Llama-4-Maverick-17B-128E, num_local_experts: 128, interleave_moe_layer_step: 2}

  - &mixtral {<<: *llama, name: Mixtral-8x7B, by: mistralai, model_type: mixtral, vocab_size: 32000, num_local_experts: 8}
  - {<<: *mixtral, name: Mixtral-8x22B, num_hidden_layers: 56, hidden_size: 6144, num_attention_heads: 48, intermediate_size: 16384}

  - &qwen2 {name: Qwen2.5-7B, by: Qwen, model_type: qwen2, num_hidden_layers: 28, hidden_size: 3584, num_attention_heads: 28,
            num_key_value_heads: 4, intermediate_size: 18944, vocab_size: 152064}
  - &qwen2_3 {<<: *qwen2, name: Qwen2.5-3B, num_hidden_layers: 36, hidden_size: 2048, num_attention_heads: 16, num_key_value_heads: 2,
              intermediate_size: 11008, vocab_size: 151936, tie_word_embeddings: true}
  - {<<: *qwen2_3, name: Qwen2.5-0.5B, num_hidden_layers: 24, hidden_size: 896, num_attention_heads: 14, intermediate_size: 4864}
  - {<<: *qwen2_3, name: Qwen2.5-1.5B, num_hidden_layers: 28, hidden_size: 1536, num_attention_heads: 12, intermediate_size: 8960}
  - &qwen2_32 {<<: *qwen2, name: Qwen2.5-32B, num_hidden_layers: 64, hidden_size: 5120, num_attention_heads: 40, num_key_value_heads: 8,
               intermediate_size: 27648}
  - {<<: *qwen2_32, name: Qwen2.5-14B, num_hidden_layers: 48, intermediate_size: 13824}
  - &qwen2_72 {<<: *qwen2_32, name: Qwen2.5-72B, num_hidden_layers: 80, hidden_size: 8192, num_attention_heads: 64, intermediate_size: 29568}
  - {<<: *qwen2_3, name: Qwen2.5-VL-3B, model_type: qwen2_5_vl, vision_config: {hidden_size: 1280, out_hidden_size: 2048}}
  - {<<: *qwen2, name: Qwen2.5-VL-7B, model_type: qwen2_5_vl, vision_config: {hidden_size: 1280, out_hidden_size: 3584}}
  - {<<: *qwen2_32, name: Qwen2.5-VL-32B, model_type: qwen2_5_vl, vision_config: {hidden_size: 1280, intermediate_size: 3456, out_hidden_size: 5120}}
  - {<<: *qwen2_72, name: Qwen2.5-VL-72B, model_type: qwen2_5_vl, vision_config: {hidden_size: 1280, intermediate_size: 3456, out_hidden_size: 8192}}

  - &qwen3 {name: Qwen3-8B, by: Qwen, fp8: *fp8, model_type: qwen3, num_hidden_layers: 36, hidden_size: 4096, num_attention_heads: 32,
            num_key_value_heads: 8, head_dim: 128, intermediate_size: 12288, vocab_size: 151936}
  - &qwen3_2 {<<: *qwen3, name: Qwen3-1.7B, num_hidden_layers: 28, hidden_size: 2048, num_attention_heads: 16, intermediate_size: 6144,
              tie_word_embeddings: true}
  - {<<: *qwen3_2, name: Qwen3-0.6B, hidden_size: 1024, intermediate_size: 3072}
  - &qwen3_4 {<<: *qwen3, name: Qwen3-4B, hidden_size: 2560, intermediate_size: 9728, tie_word_embeddings: true}
  - {<<: *qwen3, name: Qwen3-14B, num_hidden_layers: 40, hidden_size: 5120, num_attention_heads: 40, intermediate_size: 17408}
  - &qwen3_32 {<<: *qwen3, name: Qwen3-32B, num_hidden_layers: 64, hidden_size: 5120, num_attention_heads: 64, intermediate_size: 25600}
  - &qwen3_30 {<<: *qwen3, name: Qwen3-30B-A3B, model_type: qwen3_moe, num_hidden_layers: 48, hidden_size: 2048, num_key_value_heads: 4,
               intermediate_size: 6144, num_experts: 128, moe_intermediate_size: 768}
  - &qwen3_235 {<<: *qwen3_30, name: Qwen3-235B-A22B, num_hidden_layers: 94, hidden_size: 4096, num_attention_heads: 64,
                intermediate_size: 12288, moe_intermediate_size: 1536}
  - {<<: *qwen3_30, name: Qwen3-Coder-30B-A3B}
  - {<<: *qwen3_30, name: Qwen3-Coder-480B-A35B, num_hidden_layers: 62, hidden_size: 6144, num_attention_heads: 96, num_key_value_heads: 8,
     intermediate_size: 8192, num_experts: 160, moe_intermediate_size: 2560}
  - {<<: *qwen3_30, name: Qwen3-Next-80B-A3B, model_type: qwen3_next, num_attention_heads: 16, num_key_value_heads: 2, head_dim: 256,
     intermediate_size: 5120, num_experts: 512, moe_intermediate_size: 512}
  - {<<: *qwen3_2, name: Qwen3-VL-2B, model_type: qwen3_vl,
     vision_config: {depth: 24, hidden_size: 1024, intermediate_size: 4096, out_hidden_size: 2048}}
  - {<<: *qwen3_4, name: Qwen3-VL-4B, model_type: qwen3_vl,
     vision_config: {depth: 24, hidden_size: 1024, intermediate_size: 4096, out_hidden_size: 2560}}
  - {<<: *qwen3, name: Qwen3-VL-8B, model_type: qwen3_vl, vision_config: {out_hidden_size: 4096}}
  - {<<: *qwen3_32, name: Qwen3-VL-32B, model_type: qwen3_vl, vision_config: {out_hidden_size: 5120}}
  - {<<: *qwen3_30, name: Qwen3-VL-30B-A3B, model_type: qwen3_vl_moe, vision_config: {out_hidden_size: 2048}}
  - {<<: *qwen3_235, name: Qwen3-VL-235B-A22B, model_type: qwen3_vl_moe, vision_config: {out_hidden_size: 4096}}

  - &qwen35 {name: Qwen3.5-27B, by: Qwen, fp8: *fp8, model_type: qwen3_5, num_hidden_layers: 64, hidden_size: 5120, num_attention_heads: 24,
             num_key_value_heads: 4, head_dim: 256, intermediate_size: 17408, linear_num_value_heads: 48, vocab_size: 248320,
             mtp_num_hidden_layers: 1, vision_config: {out_hidden_size: 5120}}
  - {<<: *qwen35, name: Qwen3.6-27B}
  - {<<: *qwen35, name: Qwen3.5-9B, num_hidden_layers: 32, hidden_size: 4096, num_attention_heads: 16, intermediate_size: 12288,
     linear_num_value_heads: 32, vision_config: {out_hidden_size: 4096}}
  - {<<: *qwen35, name: Qwen3.5-4B, num_hidden_layers: 32, hidden_size: 2560, num_attention_heads: 16, intermediate_size: 9216,
     linear_num_value_heads: 32, tie_word_embeddings: true,
     vision_config: {depth: 24, hidden_size: 1024, intermediate_size: 4096, out_hidden_size: 2560}}
  - &qwen35_35 {name: Qwen3.5-35B-A3B, by: Qwen, fp8: *fp8, model_type: qwen3_5_moe, num_hidden_layers: 40, hidden_size: 2048,
                num_attention_heads: 16, num_key_value_heads: 2, head_dim: 256, num_experts: 256, moe_intermediate_size: 512,
                vocab_size: 248320, mtp_num_hidden_layers: 1, vision_config: {out_hidden_size: 2048}}
  - {<<: *qwen35_35, name: Qwen3.6-35B-A3B}
  - &qwen35_122 {<<: *qwen35_35, name: Qwen3.5-122B-A10B, num_hidden_layers: 48, hidden_size: 3072, num_attention_heads: 32,
                 linear_num_value_heads: 64, moe_intermediate_size: 1024, shared_expert_intermediate_size: 1024,
                 vision_config: {out_hidden_size: 3072}}
  - {<<: *qwen35_122, name: Qwen3.5-397B-A17B, num_hidden_layers: 60, hidden_size: 4096, num_experts: 512, vision_config: {out_hidden_size: 4096}}

  - &deepseek {name: DeepSeek-V3, by: deepseek-ai, published: *fp8, model_type: deepseek_v3, num_hidden_layers: 61, hidden_size: 7168,
               num_attention_heads: 128, intermediate_size: 18432, vocab_size: 129280, q_lora_rank: 1536, kv_lora_rank: 512,
               qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128, moe_intermediate_size: 2048, n_shared_experts: 1,
               n_routed_experts: 256, first_k_dense_replace: 3, num_nextn_predict_layers: 1}
  - {<<: *deepseek, name: DeepSeek-R1}
  - {<<: *deepseek, name: DeepSeek-V3.1, published: *fp8_ue8m0}
  - {<<: *deepseek, name: DeepSeek-V3.2, published: *fp8_ue8m0, model_type: deepseek_v32}
  - &v4 {name: DeepSeek-V4-Flash, by: deepseek-ai, published: {<<: *fp8_ue8m0, expert_dtype: fp4}, model_type: deepseek_v4,
         num_hidden_layers: 43, hidden_size: 4096, num_attention_heads: 64, vocab_size: 129280, moe_intermediate_size: 2048,
         n_routed_experts: 256, num_nextn_predict_layers: 1,
         compress_ratios: [0, 0, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128,
                           4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4]}
  - {<<: *v4, name: DeepSeek-V4-Pro, num_hidden_layers: 61, hidden_size: 7168, num_attention_heads: 128, moe_intermediate_size: 3072,
     n_routed_experts: 384, q_lora_rank: 1536, o_groups: 16,
     compress_ratios: [128, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128,
                       4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4]}

  - &kimi {<<: *deepseek, name: Kimi-K2, by: moonshotai, model_type: kimi_k2, num_attention_heads: 64, vocab_size: 163840,
           n_routed_experts: 384, first_k_dense_replace: 1, num_nextn_predict_layers: 0}
  - {<<: *kimi, name: Kimi-K2-Thinking, published: &int4 {quantization_config: {
       quant_method: compressed-tensors, ignore: [self_attn, shared_experts, mlp.gate_proj, mlp.up_proj, mlp.down_proj],
       config_groups: {group_0: {targets: [Linear], weights: {type: int, num_bits: 4, strategy: group, group_size: 32}}}}}}
  - {<<: *kimi, name: Kimi-K2.5, model_type: kimi_k25, published: *int4}

  - &glm {name: GLM-4.5, by: zai-org, model_type: glm4_moe, num_hidden_layers: 92, hidden_size: 5120, num_attention_heads: 96,
          num_key_value_heads: 8, head_dim: 128, attention_bias: true, use_qk_norm: true, intermediate_size: 12288, vocab_size: 151552,
          n_routed_experts: 160, moe_intermediate_size: 1536, first_k_dense_replace: 3, num_nextn_predict_layers: 1}
  - {<<: *glm, name: GLM-4.5-Air, num_hidden_layers: 46, hidden_size: 4096, use_qk_norm: false, intermediate_size: 10944,
     n_routed_experts: 128, moe_intermediate_size: 1408, first_k_dense_replace: 1}
  - {<<: *glm, name: GLM-4.6}
  - {<<: *glm, name: GLM-4.7}
  - &flash {name: GLM-4.7-Flash, by: zai-org, model_type: glm4_moe_lite, num_hidden_layers: 47, hidden_size: 2048, num_attention_heads: 20,
            intermediate_size: 10240, vocab_size: 154880, q_lora_rank: 768, kv_lora_rank: 512, qk_nope_head_dim: 192, qk_rope_head_dim: 64,
            v_head_dim: 256, n_routed_experts: 64, moe_intermediate_size: 1536, num_nextn_predict_layers: 1}
  - &glm5 {<<: *flash, name: GLM-5, fp8: *fp8, model_type: glm_moe_dsa, num_hidden_layers: 78, hidden_size: 6144, num_attention_heads: 64,
           intermediate_size: 12288, q_lora_rank: 2048, n_routed_experts: 256, moe_intermediate_size: 2048, first_k_dense_replace: 3}
  - {<<: *glm5, name: GLM-5.1}
  - {<<: *glm5, name: GLM-5.2, index_topk_freq: 4, index_skip_topk_offset: 3}

  - &oss {name: gpt-oss-120b, by: openai, published: {quantization_config: {quant_method: mxfp4}}, model_type: gpt_oss, num_hidden_layers: 36,
          hidden_size: 2880, num_attention_heads: 64, num_key_value_heads: 8, intermediate_size: 2880, num_local_experts: 128, vocab_size: 201088}
  - {<<: *oss, name: gpt-oss-20b, num_hidden_layers: 24, num_local_experts: 32}

  - &minimax {name: MiniMax-M2, by: MiniMaxAI, published: *fp8, model_type: minimax_m2, num_hidden_layers: 62, hidden_size: 3072,
              num_attention_heads: 48, num_key_value_heads: 8, intermediate_size: 1536, num_local_experts: 256, vocab_size: 200064}
  - {<<: *minimax, name: MiniMax-M2.5}
  - {<<: *minimax, name: MiniMax-M2.7}

  - {name: Nemotron-H-56B, by: nvidia, model_type: nemotron_h, hidden_size: 8192, num_attention_heads: 64, num_key_value_heads: 8,
     intermediate_size: 32768, mamba_num_heads: 256, ssm_state_size: 256, vocab_size: 131072,
     hybrid_override_pattern: "M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M*-M-M-M-M-M-"}
  - &nano {name: Nemotron-3-Nano-30B-A3B, by: nvidia, model_type: nemotron_h, hidden_size: 2688, num_attention_heads: 32,
           num_key_value_heads: 2, mamba_num_heads: 64, n_routed_experts: 128, moe_intermediate_size: 1856,
           moe_shared_expert_intermediate_size: 3712, vocab_size: 131072,
           hybrid_override_pattern: "MEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEMEM*EMEMEMEME"}
  - &super {<<: *nano, name: Nemotron-3-Super-120B-A12B, hidden_size: 4096, mamba_num_heads: 128, n_routed_experts: 512,
            moe_intermediate_size: 2688, moe_latent_size: 1024, moe_shared_expert_intermediate_size: 5376, num_nextn_predict_layers: 1,
            hybrid_override_pattern: "MEMEMEM*EMEMEMEM*EMEMEMEM*EMEMEMEMEM*EMEMEMEMEM*EMEMEMEMEM*EMEMEMEMEM*EMEMEMEM*EMEMEMEME"}
  - {<<: *super, name: Nemotron-3-Ultra-550B-A55B, hidden_size: 8192, num_attention_heads: 64, mamba_num_heads: 256,
     moe_intermediate_size: 5120, moe_latent_size: 2048, moe_shared_expert_intermediate_size: 10240,
     hybrid_override_pattern: "MEMEMEM*EMEMEM*EMEMEMEM*EMEMEMEM*EMEMEM*EMEMEMEM*EMEMEMEM*EMEMEM*EMEMEMEM*EMEMEMEM*EMEMEM*EMEMEMEM*EMEMEMEME"}

  - {name: gemma-3-1b, by: google, model_type: gemma3_text, num_hidden_layers: 26, hidden_size: 1152, num_attention_heads: 4,
     num_key_value_heads: 1, intermediate_size: 6912, vocab_size: 262144}
  - &gemma3 {name: gemma-3-4b, by: google, model_type: gemma3, num_hidden_layers: 34, hidden_size: 2560, intermediate_size: 10240,
             vision_config: {num_hidden_layers: 27, hidden_size: 1152, intermediate_size: 4304, num_attention_heads: 16, image_size: 896,
                             patch_size: 14, vision_use_head: false}}
  - {<<: *gemma3, name: gemma-3-12b, num_hidden_layers: 48, hidden_size: 3840, num_attention_heads: 16, num_key_value_heads: 8,
     intermediate_size: 15360}
  - {<<: *gemma3, name: gemma-3-27b, num_hidden_layers: 62, hidden_size: 5376, num_attention_heads: 32, num_key_value_heads: 16,
     head_dim: 128, intermediate_size: 21504}
  - &gemma4 {name: gemma-4-31B, by: google, model_type: gemma4, num_hidden_layers: 60, hidden_size: 5376, num_attention_heads: 32,
             num_key_value_heads: 16, num_global_key_value_heads: 4, attention_k_eq_v: true, intermediate_size: 21504,
             hidden_size_per_layer_input: 0,
             vision_config: {num_hidden_layers: 27, hidden_size: 1152, intermediate_size: 4304, num_attention_heads: 16,
                             num_key_value_heads: 16, head_dim: 72, standardize: true}}
  - {<<: *gemma4, name: gemma-4-26B-A4B, num_hidden_layers: 30, hidden_size: 2816, num_attention_heads: 16, num_key_value_heads: 8,
     num_global_key_value_heads: 2, intermediate_size: 2112, enable_moe_block: true, num_experts: 128, moe_intermediate_size: 704}

  - {name: phi-4, by: microsoft, model_type: phi3, num_hidden_layers: 40, hidden_size: 5120, num_attention_heads: 40,
     num_key_value_heads: 10, intermediate_size: 17920, vocab_size: 100352}
  - {name: Phi-4-mini, by: microsoft, model_type: phi3, num_hidden_layers: 32, hidden_size: 3072, num_attention_heads: 24,
     num_key_value_heads: 8, intermediate_size: 8192, vocab_size: 200064, tie_word_embeddings: true}

  - &olmo {name: Olmo-3-32B, by: allenai, model_type: olmo3, num_hidden_layers: 64, hidden_size: 5120, num_attention_heads: 40,
           num_key_value_heads: 8, intermediate_size: 27648, vocab_size: 100278}
  - {<<: *olmo, name: Olmo-3.1-32B}
  - {<<: *olmo, name: Olmo-3-7B, num_hidden_layers: 32, hidden_size: 4096, num_attention_heads: 32, num_key_value_heads: 32,
     intermediate_size: 11008}
