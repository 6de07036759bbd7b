# What `all_reduce_perf -b 1K -e 4G -f 4` should print on two nodes.
cluster: {preset: h100}
collective: {op: all_reduce, ranks: 0-15, size: 1 KiB}
options: {strategy: nccl}
sweep:
  collective.size: [1 KiB, 4 KiB, 16 KiB, 64 KiB, 256 KiB, 1 MiB, 4 MiB, 16 MiB, 64 MiB, 256 MiB, 1 GiB, 4 GiB]
