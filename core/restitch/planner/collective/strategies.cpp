// Which algorithm serves which collective.
#include <fmt/format.h>

#include <algorithm>

#include "restitch/planner/collective/algorithms.hpp"
#include "restitch/planner/collective/nccl.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::collective {
namespace {

using Planner = Schedule (*)(const Job&, Index);

/// With no `Ops`, the algorithm serves all.
template <Planner Data, Planner Barrier, CollectiveOp... Ops>
Schedule serve(const Job& job, Index max_operations) {
  const CollectiveOp op = job.workload().collective->op;
  if (op == CollectiveOp::barrier) return Barrier(job, max_operations);
  if (sizeof...(Ops) > 0 && ((op != Ops) && ...)) {
    throw NotApplicable(fmt::format("it serves {} and barrier, not {}",
                                    fmt::join(std::vector<std::string_view>{name_of(Ops)...}, ", "),
                                    name_of(op)));
  }
  return Data(job, max_operations);
}

template <LibraryCall (*Predict)(const Cluster&, const NcclCall&)>
Schedule call_library(const Job& job, Index /*max_operations*/) {
  const Collective& collective = *job.workload().collective;
  if (job.topology.sites_of(collective.ranks).size() > 1)
    throw NotApplicable("NCCL's own calls are predicted within one site only");
  LibraryCall call = Predict(job.topology.slowest_cluster(collective.ranks),
                             describe_call(job.topology, collective));
  // The closed forms know only a few of the cuts that the floor considers.
  call.seconds = std::max(call.seconds, job.floor.seconds);
  Operation operation{.kind = OpKind::library,
                      .from = {job.workload().ranks.front(), Space::source, collective.dtype}};
  for (const Rank rank : job.workload().ranks) {
    operation.to.push_back({rank, Space::target, collective.dtype});
  }
  return {.operations = {operation},
          .library = call,
          .method = "NCCL's " + call.algorithm,
          .timed_as_library = true};
}

}  // namespace

const std::vector<Strategy>& strategies() {
  using enum CollectiveOp;
  static const std::vector<Strategy> all{
      {"ring",
       serve<plan_ring, ring_barrier, all_reduce, reduce_scatter, all_gather, broadcast, reduce>},
      {"tree", serve<plan_tree, tree_barrier, all_reduce, broadcast, reduce>},
      {"halving-doubling",
       serve<plan_halving_doubling, doubling_barrier, all_reduce, reduce_scatter, all_gather>},
      {"direct", serve<plan_direct, direct_barrier>},
      {"hierarchical", serve<plan_hierarchical, hierarchical_barrier>},
      {"nvls", call_library<predict_nvls>, true},
      {"nccl", call_library<predict_nccl>, true},
  };
  return all;
}

}  // namespace restitch::collective
