# verl's run_deepseek671b_math_megatron_96gb.sh (4822564a): Megatron and three TP32 engines share 96 GPUs.
# The GPUs have 96 GB, as an H20 does, and the trainer's weights are offloaded to the host.
cluster: {preset: h20}
weight_sync:
  model: DeepSeek-V3
  dtype: bfloat16
  colocated: true
  source:
    framework: megatron
    gpus: 96
    memory: host
    args: |
      --tensor-model-parallel-size 8 --pipeline-model-parallel-size 12 \
      --expert-model-parallel-size 8 --expert-tensor-parallel-size 1 \
      --decoder-last-pipeline-num-layers 6
  target: {framework: vllm, gpus: 96, args: --tensor-parallel-size 32}
