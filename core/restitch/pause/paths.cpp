// Lays out the work of each method as docs/pause.md describes it. The wire is in closed form, at
// the rates that the cluster's links deliver.

#include "restitch/pause/paths.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <unordered_set>

#include "restitch/pause/census.hpp"

namespace restitch {
namespace {

ByWork operator+(ByWork a, const ByWork& b) {
  std::ranges::transform(a.values, b.values, a.values.begin(), std::plus{});
  return a;
}

ByWork operator*(ByWork a, double factor) {
  for (double& value : a.values) value *= factor;
  return a;
}

double nvlink_rate_of(const Topology& topology, Rank rank) {
  return topology.links()[Topology::nvlink(rank, Direction::in)].rate;
}

/// A dead NIC is stood in for by a neighbour's.
double nic_rate_of(const Topology& topology, Rank rank) {
  const double rate = topology.links()[topology.nic(rank, Direction::in)].rate;
  const Wire& healthy = topology.graph().ports[topology.port_of(rank)].nic;
  return rate > 0 ? rate : healthy.bandwidth * healthy.efficiency;
}

/// Of NCCL's rings over these ranks, which leave each domain by the NICs of all its members.
double ring_rate_of(const Topology& topology, const std::vector<Rank>& ranks) {
  double rate = unlimited;
  std::map<int, double> nics;  // by domain
  std::set<int> ports;
  for (const Rank rank : ranks) {
    rate = std::min(rate, nvlink_rate_of(topology, rank));
    if (ports.insert(topology.port_of(rank)).second)
      nics[topology.domain_of(rank)] += nic_rate_of(topology, rank);
  }
  if (nics.size() > 1) rate = std::min(rate, std::ranges::min(nics | std::views::values));
  const std::vector<int> sites = topology.sites_of(ranks);
  for (std::size_t s = 1; s < sites.size(); ++s) {
    const double bridge = topology.links()[topology.bridge(sites[s - 1], sites[s])].rate;
    if (bridge > 0) rate = std::min(rate, bridge);
  }
  return rate;
}

/// What each of `ranks` can send to `peers`, or take from them, while all do so.
double pair_rate_of(const Topology& topology, const std::vector<Rank>& ranks,
                    const std::vector<Rank>& peers) {
  const bool one_domain = topology.same_domain(std::min(ranks.front(), peers.front()),
                                               std::max(ranks.back(), peers.back()));
  std::map<int, int> users;  // by port
  for (const Rank rank : ranks) ++users[topology.port_of(rank)];
  double rate = unlimited;
  for (const Rank rank : ranks) {
    rate = std::min(rate, one_domain ? nvlink_rate_of(topology, rank)
                                     : nic_rate_of(topology, rank) / users[topology.port_of(rank)]);
  }
  return rate;
}

/// The three parts of a stage's work, which a bucket passes in this order.
struct StageWork {
  ByWork trainer;
  ByWork transfer;
  ByWork engine;
  double buckets = 1;
};

class PathFinder {
 public:
  PathFinder(const Job& job, const Stack& stack)
      : job_(job), topology_(job.topology), stack_(stack), census_(take_census(job, stack)) {}

  [[nodiscard]] WorkPaths paths() const {
    std::vector<StageWork> stages;
    StageWork all{.buckets = 0};
    for (const StageCensus& stage : census_.stages) {
      const StageWork& work = stages.emplace_back(work_of(stage));
      all = {all.trainer + work.trainer, all.transfer + work.transfer, all.engine + work.engine,
             all.buckets + work.buckets};
    }
    if (stages.empty()) return {ByWork{}};
    WorkPaths paths;
    if (stack_.parallel_stages) {
      for (const StageWork& stage : stages) add_pipeline(stage, paths);
      // The engines serve one stage at a time, from its first bucket on.
      all.trainer = stages.front().trainer * (1 / stages.front().buckets);
      if (stack_.method == Stack::Method::write) all.transfer = engines_intake();
    }
    add_pipeline(all, paths);
    for (ByWork& path : paths) path = path + resharding() + host_memory();
    return paths;
  }

 private:
  /// Where the parts overlap, all of one part lies on a path, with one bucket of each other.
  void add_pipeline(const StageWork& work, WorkPaths& paths) const {
    const ByWork whole = work.trainer + work.transfer + work.engine;
    if (!stack_.overlaps) return paths.push_back(whole);
    for (const ByWork& part : {work.trainer, work.transfer, work.engine})
      paths.push_back(part * (1 - 1 / work.buckets) + whole * (1 / work.buckets));
  }

  [[nodiscard]] StageWork work_of(const StageCensus& stage) const {
    StageWork work;
    const double filled =
        stack_.bucket ? std::ceil(stage.bytes / static_cast<double>(*stack_.bucket)) : unlimited;
    work.buckets = std::max(1.0, std::min(filled, stage.tensors));
    const auto gatherers = static_cast<double>(stage.replica.size());
    work.trainer[Work::gather] = stage.gathers;
    work.trainer[Work::shared_call] = stage.gathers * gatherers * (gatherers - 1);
    work.trainer[Work::wire] = stage.gathered_bytes / ring_rate_of(topology_, stage.replica);
    // Each rank gets the whole, and the shards are copied in and out.
    work.trainer[Work::shared_copy] = gatherers > 1 ? stage.bytes * (gatherers + 2) : 0;
    work.trainer[Work::convert] = stage.tensors;
    (census_.quantizer == Side::source ? work.trainer : work.engine)[Work::quantize] =
        stage.quantized;
    work.transfer[Work::bucket] = work.buckets;
    switch (stack_.method) {
      case Stack::Method::pull:
        add_pull(stage, work);
        break;
      case Stack::Method::write:
        add_write(stage, work);
        break;
      default:
        add_broadcast(stage, work);
    }
    return work;
  }

  void add_broadcast(const StageCensus& stage, StageWork& work) const {
    work.trainer[Work::copy] = stage.bytes - stage.expert_bytes;
    work.trainer[stack_.costs[Work::expert_copy] > 0 ? Work::expert_copy : Work::copy] +=
        stage.expert_bytes;
    // The loader meets every tensor, and stores the scale of one that it quantises.
    work.engine[Work::load] =
        stage.tensors + (census_.quantizer == Side::target ? stage.quantized : 0);
    // A colocated engine rank takes the bucket from the trainer rank on its own GPU.
    if (std::ranges::includes(census_.sources, census_.targets)) return;
    std::vector<Rank> group = stack_.all_rails ? census_.sources : std::vector{stage.ranks.front()};
    group.insert(group.end(), census_.targets.begin(), census_.targets.end());
    const auto receivers = static_cast<double>(census_.targets.size());
    work.transfer[Work::wire] = stage.bytes / ring_rate_of(topology_, group);
    work.transfer[Work::hop] = (stack_.packed ? work.buckets : stage.tensors) * receivers;
    work.transfer[Work::shared_call] = work.transfer[Work::hop];
    work.transfer[Work::shared_copy] = stage.bytes * receivers;
  }

  void add_pull(const StageCensus& stage, StageWork& work) const {
    work.transfer[Work::wire] = std::max(intake_seconds(stage), output_seconds(stage));
    work.engine[Work::load] = stage.kept_tensors;
    work.engine[Work::copy] = stage.kept_bytes;
  }

  void add_write(const StageCensus& stage, StageWork& work) const {
    const double replicas = std::ceil(static_cast<double>(census_.targets.size()) /
                                      census_.engines / static_cast<double>(stage.ranks.size()));
    work.trainer[Work::load] = stage.tensors * replicas;
    work.trainer[Work::copy] = stage.kept_bytes * replicas;
    work.transfer[Work::wire] = std::max(intake_seconds(stage), output_seconds(stage));
  }

  [[nodiscard]] double intake_seconds(const StageCensus& stage) const {
    return stage.kept_bytes / pair_rate_of(topology_, census_.targets, stage.ranks);
  }

  /// Every engine rank gets its own copy, and the stage's ranks share the sending.
  [[nodiscard]] double output_seconds(const StageCensus& stage) const {
    return stage.kept_bytes * static_cast<double>(census_.targets.size()) /
           static_cast<double>(stage.ranks.size()) /
           pair_rate_of(topology_, stage.ranks, census_.targets);
  }

  /// Stages write side by side, and share only the engines' links.
  [[nodiscard]] ByWork engines_intake() const {
    ByWork work;
    for (const StageCensus& stage : census_.stages) work[Work::wire] += intake_seconds(stage);
    return work;
  }

  [[nodiscard]] ByWork resharding() const {
    ByWork work;
    work[Work::wire] = census_.reshard.share * job_.effective_floor.seconds;
    work[Work::call] = census_.reshard.messages;
    work[Work::quantize] = census_.reshard.quantized;
    return work;
  }

  /// Weights in host memory cross PCIe before they are gathered, or after they are loaded.
  [[nodiscard]] ByWork host_memory() const {
    ByWork work;
    for (const Rank rank : job_.workload().ranks) {
      const Footprint& held = job_.footprints[rank];
      const auto bytes =
          static_cast<double>((job_.workload().source_on_host ? held.source_bytes : 0) +
                              (job_.workload().target_on_host ? held.target_bytes : 0));
      work[Work::wire] = std::max(
          work[Work::wire], bytes / topology_.links()[topology_.pcie(rank, Direction::in)].rate);
    }
    return work;
  }

  const Job& job_;
  const Topology& topology_;
  const Stack& stack_;
  Census census_;
};

/// The buffers of the rank that has the most tensors.
double most_buffers(const Job& job) {
  const Rank rank = std::ranges::max(job.workload().ranks, {},
                                     [&](Rank each) { return job.footprints[each].tensors; });
  double buffers = 0;
  for (const Side side : {Side::source, Side::target}) {
    std::unordered_set<std::string> names;
    for (const Tensor& tensor : job.workload().tensors) {
      const Holding& holding = tensor.on(side);
      if (const Shard* shard = holding.layout->shard_of(rank))
        names.insert(holding.buffer_prefix + shard->buffer_suffix);
    }
    buffers += static_cast<double>(names.size());
  }
  return buffers;
}

/// The runtime looks at each buffer, and all ranks meet before the transfer and after it.
ByWork path_of_plan(const Job& job, double transfer_s) {
  ByWork path;
  path[Work::wire] = transfer_s;
  path[Work::load] = most_buffers(job);
  path[Work::hop] = 2 * static_cast<double>(job.workload().ranks.size());
  return path;
}

}  // namespace

WorkPaths work_paths(const Job& job, const Stack& stack, double transfer_s) {
  WorkPaths paths;
  if (stack.method == Stack::Method::plan) {
    paths.push_back(path_of_plan(job, transfer_s));
  } else {
    paths = PathFinder(job, stack).paths();
    paths.emplace_back()[Work::wire] = job.effective_floor.seconds;
  }
  const bool quantized = std::ranges::any_of(job.workload().tensors, [](const Tensor& tensor) {
    return size_of(tensor.target.dtype) == 1;
  });
  for (ByWork& path : paths) {
    path[Work::drain] = path[Work::offload] = path[Work::finish] = 1;
    path[Work::post_process] = quantized || !job.workload().quantizations.empty() ? 1 : 0;
  }
  return paths;
}

ByWork longest_path(const WorkPaths& paths, const ByWork& costs) {
  ByWork longest;
  for (ByWork path : paths) {
    std::ranges::transform(path.values, costs.values, path.values.begin(), std::multiplies{});
    if (sum_of(path) > sum_of(longest)) longest = path;
  }
  return longest;
}

double sum_of(const ByWork& seconds) {
  return std::accumulate(seconds.values.begin(), seconds.values.end(), 0.0);
}

}  // namespace restitch
