# OpenRLHF's train_ppo_llama_ray_70b.sh (151081b4): DeepSpeed ZeRO-3 on one node to eight TP2 engines.
weight_sync:
  model: Llama-3-70B
  source: {framework: zero3, gpus: 8}
  target: {framework: vllm, gpus: 16, tp: 2}
