# Restitch's Python package, which runs the scenario's own plan. `./dev bench host_costs` measures these costs.
# Each is the least of two runs on two busy cores. They are those of `sync.run()`,
# without the remote call that makes an engine run it.
version: 1
basis: a simulated transfer, and host costs measured on CPUs; it has never run on GPUs
method: plan
spread: 1.5
costs:
  load: 6.1 us  # measured: to see that a buffer has not moved
  hop: 100 us  # measured: for each rank, when all meet at rank 0
