# slime's run-qwen3-235B-A22B.sh (0c34f90e): Megatron to two FP8 SGLang engines with DP attention and whole experts.
weight_sync:
  model: Qwen/Qwen3-235B-A22B-FP8
  quantize: source
  source:
    framework: megatron
    gpus: 64
    args: |
      --tensor-model-parallel-size 4 --sequence-parallel
      --pipeline-model-parallel-size 4 --context-parallel-size 2
      --expert-model-parallel-size 16 --expert-tensor-parallel-size 1
      --decoder-last-pipeline-num-layers 22
  target:
    framework: sglang
    gpus: 64
    args: --rollout-num-gpus-per-engine 32 --sglang-enable-dp-attention --sglang-dp-size 4 --sglang-ep-size 32
