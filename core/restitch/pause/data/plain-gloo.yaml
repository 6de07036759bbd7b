# The plain loop over gloo, with all ranks on one host that has fewer cores than ranks, so that their work adds up.
version: 1
basis: half the CPU time that small jobs took on two cores of an AMD EPYC
method: broadcast
for_cpus: true
spread: 3
costs:
  convert: 175 us
  shared_call: 225 us
  shared_copy: 3.5 GB/s
