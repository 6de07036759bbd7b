# verl's run_qwen3-8b.sh (2bda0315): FSDP and four TP2 engines share one node.
# The recipe's FSDP1 flattens each layer into one parameter; fsdp2 stands in for it.
weight_sync:
  model: Qwen3-8B
  colocated: true
  source: {framework: fsdp2, gpus: 8}
  target: {framework: vllm, gpus: 8, args: --tensor-parallel-size 2}
