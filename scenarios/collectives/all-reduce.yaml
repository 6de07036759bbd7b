# The gradients of a data-parallel step on four nodes. Try `restitch compare` on it.
cluster: {preset: h100}
collective: {op: all_reduce, ranks: 0-31, size: 1 GiB, dtype: bfloat16}
