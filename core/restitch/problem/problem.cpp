#include "restitch/problem/problem.hpp"

#include <fmt/core.h>

#include <set>

#include "restitch/base/limits.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/problem/scenario.hpp"

namespace restitch {
namespace {

void check_size(const Workload& workload) {
  double bytes = 0;
  for (const Tensor& tensor : workload.tensors) {
    if (!tensor.source.layout || !tensor.target.layout || tensor.count < 1)
      throw InputError(fmt::format("tensor '{}' needs two layouts and a count", tensor.name));
    double elements = static_cast<double>(tensor.count);
    for (const Index size : tensor.shape()) elements *= static_cast<double>(size);
    bytes += elements * std::max(size_of(tensor.source.dtype), size_of(tensor.target.dtype));
  }
  if (bytes <= limits::total_bytes) return;
  throw InputError(fmt::format("the tensors are too large: {} overflow the limit of {}",
                               format_bytes(bytes), format_bytes(limits::total_bytes)));
}

void check_ranks(const Problem& problem) {
  const std::vector<Rank>& ranks = problem.workload.ranks;
  if (ranks.empty() || std::ranges::adjacent_find(ranks, std::greater_equal()) != ranks.end() ||
      ranks.front() < 0 || ranks.back() >= std::ssize(problem.links.gpus)) {
    throw InputError(fmt::format("the job's ranks must ascend, and lie among the {} GPUs",
                                 problem.links.gpus.size()));
  }
  std::set<const Layout*> seen;
  for (const Tensor& tensor : problem.workload.tensors) {
    for (const Side side : {Side::source, Side::target}) {
      if (!seen.insert(tensor.on(side).layout.get()).second) continue;
      for (const Rank rank : tensor.on(side).layout->ranks()) {
        if (std::ranges::binary_search(ranks, rank)) continue;
        throw LayoutError(side, rank,
                          fmt::format("tensor '{}': the rank is not part of the job", tensor.name));
      }
    }
  }
}

void check_quantizations(const Workload& workload) {
  const Range tensors{0, std::ssize(workload.tensors)};
  const auto exists = [&](int tensor) { return tensors.contains({tensor, tensor + 1}); };
  for (const Quantization& q : workload.quantizations) {
    if (!exists(q.tensor) || (q.gather != -1 && !exists(q.gather)) || !q.scales.layout ||
        workload.tensors[q.tensor].shape().size() != 2 || std::ranges::min(q.block_shape()) < 1)
      throw InputError("a quantisation needs a matrix of the job, a size of block, and scales");
  }
  for (const Tensor& tensor : workload.tensors) {
    if (tensor.wave < 0 || tensor.wave >= std::max(workload.waves, 1))
      throw InputError(fmt::format("tensor '{}' is in a wave that does not exist", tensor.name));
  }
}

}  // namespace

LayoutError::LayoutError(Side on_side, Rank on_rank, const std::string& cause)
    : InputError(fmt::format("{} rank {}, {}", on_side == Side::source ? "source" : "target",
                             on_rank, cause)),
      side(on_side),
      rank(on_rank),
      fault(cause) {}

void check_problem(const Problem& problem) {
  check_link_graph(problem.links);
  check_size(problem.workload);
  check_ranks(problem);
  check_layouts(problem.workload);
  if (problem.workload.collective &&
      (problem.workload.source_on_host || problem.workload.target_on_host))
    throw InputError("a collective's buffers cannot lie in host memory");
  check_quantizations(problem.workload);
  if (problem.options.bucket < 8 || problem.options.extra_memory.value_or(0) < 0)
    throw InputError("options: a bucket needs 8 bytes or more, and a cap must not be negative");
}

Problem problem_of(Scenario scenario) {
  LinkGraph links = link_graph_of(scenario.cluster, scenario.workload.ranks);
  return {std::move(scenario.name), std::move(scenario.workload), std::move(links),
          std::move(scenario.options)};
}

}  // namespace restitch
