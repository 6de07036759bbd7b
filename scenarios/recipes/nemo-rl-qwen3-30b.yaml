# NeMo-RL's grpo-qwen3-30ba3b-4n8g-async-1off.yaml (0b88cccc): Megatron on two nodes to eight TP2 engines on two more.
weight_sync:
  model: Qwen3-30B-A3B
  source: {framework: megatron, gpus: 16, pp: 2, ep: 8}
  target: {framework: vllm, gpus: 16, tp: 2}
