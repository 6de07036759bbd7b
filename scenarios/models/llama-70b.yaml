# FSDP2 on 32 GPUs to four TP8 engines. Every rank's rows are spread over all eight ranks of an engine.
cluster: {preset: ideal}
weight_sync:
  model: Llama-3.1-70B
  source: {framework: fsdp2, gpus: 32}
  target: {framework: vllm, gpus: 32, tp: 8}
