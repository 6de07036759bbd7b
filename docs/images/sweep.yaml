# 1,000 points: which degrees, NICs and reserve are best? A TP of 3 is illegal.
cluster: {preset: h100}
weight_sync:
  model: Llama-3.1-8B
  source: {framework: megatron, gpus: 8, tp: 8}
  target: {framework: vllm, gpus: 8, tp: 8}
sweep:
  weight_sync.source.tp: [1, 2, 4, 8]
  weight_sync.target.tp: [1, 2, 4, 8, 3]
  cluster.nic.bandwidth: [50 Gb/s, 100 Gb/s, 200 Gb/s, 400 Gb/s, 800 Gb/s]
  weight_sync.target.reserved: [0, 40 GB, 60 GB, 72 GB, 80 GB]
  options.strategy: [direct, gather-broadcast]
