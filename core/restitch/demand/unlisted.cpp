#include "restitch/demand/unlisted.hpp"

#include "restitch/base/limits.hpp"

namespace restitch {

bool is_unlisted(const Workload& workload) {
  const std::optional<Collective>& collective = workload.collective;
  if (!collective || collective->op != CollectiveOp::all_to_all) return false;
  const Index ranks = std::ssize(collective->ranks);
  const Index part = all_to_all_bytes(*collective, 0);
  return part > 0 && ranks * ceil_div(collective->bytes, part) > limits::pieces;
}

Index all_to_all_bytes(const Collective& collective, Index index) {
  const int element = size_of(collective.dtype);
  return element *
         torch_chunk({0, collective.bytes / element}, std::ssize(collective.ranks), index).size();
}

Index needed_bytes(const Job& job) {
  if (!is_unlisted(job.workload())) return job.demand.needed_bytes();
  const Collective& collective = *job.workload().collective;
  return collective.bytes * (std::ssize(collective.ranks) - 1);
}

}  // namespace restitch
