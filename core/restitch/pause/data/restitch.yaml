# Restitch's Python package, which runs the scenario's own plan. `./dev bench host_costs` measures these costs.
version: 1
basis: a simulated transfer, and host costs measured on CPUs; it has never run on GPUs
method: plan
spread: 1.5
costs:
  load: 2 us  # measured: to see that a buffer has not moved
  hop: 100 us  # measured: for each rank, when all meet at rank 0
  finish: 100 ms  # assumed, as for the other stacks: the engines' remote calls, and resuming
