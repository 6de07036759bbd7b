# The plain loop over gloo, with all ranks on one host that has fewer cores than ranks, so that their work adds up.
version: 1
basis: round figures from two cores of an AMD EPYC
method: broadcast
for_cpus: true
spread: 3
costs:
  shared_call: 300 us
  shared_copy: 2.6 GB/s
