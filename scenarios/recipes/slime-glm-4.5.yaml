# slime's run-glm4.5-355B-A32B.sh (1e1fce7d): Megatron and two SGLang engines with DP attention share 64 GPUs.
weight_sync:
  model: GLM-4.5
  colocated: true
  source:
    framework: megatron
    gpus: 64
    args: |
      --tensor-model-parallel-size 8 --sequence-parallel
      --pipeline-model-parallel-size 4 --context-parallel-size 2
      --expert-model-parallel-size 16 --expert-tensor-parallel-size 1
  target:
    framework: sglang
    gpus: 64
    args: --rollout-num-gpus-per-engine 32 --sglang-enable-dp-attention --sglang-dp-size 4
