# verl's run_qwen2_5_vl-7b.sh (04977608): a model with a vision tower, from FSDP to four TP2 engines on the same node.
# The recipe's FSDP1 flattens each layer into one parameter; fsdp2 stands in for it.
weight_sync:
  model: Qwen2.5-VL-7B
  colocated: true
  source: {framework: fsdp2, gpus: 8}
  target: {framework: vllm, gpus: 8, args: --tensor-parallel-size 2}
