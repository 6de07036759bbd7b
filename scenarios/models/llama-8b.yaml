# A trainer on one node hands Llama-3.1-8B to four inference engines on two more nodes.
cluster: {preset: h100}
weight_sync:
  model: Llama-3.1-8B
  source: {framework: fsdp2, gpus: 8}
  target: {framework: vllm, gpus: 16, tp: 4}
