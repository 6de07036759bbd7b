# prime-rl's qwen3-30b-a3b/math.toml (00452fa7): FSDP with expert parallelism to two TP8 engines.
weight_sync:
  model: Qwen3-30B-A3B
  source: {framework: fsdp2, gpus: 16, ep: 8, packed_experts: true}
  target: {framework: vllm, gpus: 16, tp: 8}
