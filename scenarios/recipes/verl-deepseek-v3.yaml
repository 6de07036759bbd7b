# verl's run_deepseek671b_math_megatron_96gb.sh (4822564a): Megatron and three TP32 engines share 96 GPUs.
# The recipe has GPUs of 96 GB and keeps the trainer's weights on the host; here they are on the GPUs.
weight_sync:
  model: DeepSeek-V3
  dtype: bfloat16
  colocated: true
  source:
    framework: megatron
    gpus: 96
    args: |
      --tensor-model-parallel-size 8 --pipeline-model-parallel-size 12 \
      --expert-model-parallel-size 8 --expert-tensor-parallel-size 1 \
      --decoder-last-pipeline-num-layers 6
  target: {framework: vllm, gpus: 96, args: --tensor-parallel-size 32}
