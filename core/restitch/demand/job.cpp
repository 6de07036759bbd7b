#include "restitch/demand/job.hpp"

#include "restitch/base/progress.hpp"
#include "restitch/problem/waves.hpp"

namespace restitch {
namespace {

Index held_elements(const Shard& shard) {
  Index elements = 0;
  for (const Tile& tile : shard.tiles) elements += volume(tile.box);
  return elements;
}

Index padding_elements(const Shard& shard) {
  Index elements = 0;
  for (const Range range : shard.padding) elements += range.size();
  return elements;
}

void add_source(const Tensor& tensor, Index copies, std::vector<Footprint>& footprints) {
  for (const Shard& shard : tensor.source.layout->shards()) {
    const Index bytes =
        (held_elements(shard) + padding_elements(shard)) * copies * size_of(tensor.source.dtype);
    for (const Rank rank : shard.ranks) {
      footprints[rank].source_bytes += bytes;
      footprints[rank].tensors += copies;
    }
  }
}

void add_target(const Tensor& tensor, Index copies, std::vector<Footprint>& footprints) {
  const Index scale = copies * size_of(tensor.target.dtype);
  for (const Shard& shard : tensor.target.layout->shards()) {
    const Index padding = padding_elements(shard) * scale;
    const Index bytes = held_elements(shard) * scale + padding;
    for (const Rank rank : shard.ranks) {
      footprints[rank].target_bytes += bytes;
      footprints[rank].padding_bytes += padding;
      if (tensor.source.layout->shard_of(rank) == nullptr) footprints[rank].tensors += copies;
    }
  }
}

/// The holding was counted as source or target; it is really a staging copy beside the stored form.
void add_quantization(const Tensor& tensor, const Quantization& quantization,
                      std::vector<Footprint>& footprints) {
  const Holding& staging = tensor.on(quantization.side);
  const bool at_source = quantization.side == Side::source;
  for (const Shard& shard : staging.layout->shards()) {
    const Index elements = held_elements(shard) * tensor.count;
    const Index staged = elements * size_of(staging.dtype);
    const Index stored = elements * size_of(quantization.stored);
    for (const Rank rank : shard.ranks) {
      Footprint& footprint = footprints[rank];
      footprint.staging_bytes += staged;
      (at_source ? footprint.source_bytes : footprint.target_bytes) += stored - staged;
      (at_source ? footprint.source_quantize_traffic : footprint.target_quantize_traffic) +=
          staged + stored;
    }
  }
}

/// The same for several waves, where each side's staging is that of its largest wave.
void add_staging_of_waves(const Workload& workload, std::vector<Footprint>& footprints) {
  using ByWave = std::vector<std::array<Index, 2>>;
  std::vector<ByWave> staging(footprints.size());
  for (const Rank rank : workload.ranks)
    staging[rank] = footprints[rank].wave_traffic = ByWave(workload.waves);
  const auto held_bytes = [&](Rank rank, Side side) -> Index& {
    return side == Side::source ? footprints[rank].source_bytes : footprints[rank].target_bytes;
  };
  for (const Quantization& q : workload.quantizations) {
    const Tensor& tensor = workload.tensors[q.tensor];
    for_each_staging(workload, q, [&](const Holding& holding, int wave, Side side) {
      const bool is_weight = &holding == &tensor.on(q.side);
      for (const Shard& shard : holding.layout->shards()) {
        const Index elements = held_elements(shard) * tensor.count;
        const Index counted = elements * size_of(holding.dtype);
        const Index stored = is_weight ? elements * size_of(q.stored) : 0;
        for (const Rank rank : shard.ranks) {
          staging[rank][wave][static_cast<int>(side)] += staged_bytes(holding, shard, tensor.count);
          held_bytes(rank, side) += (q.gather < 0 ? stored : 0) - counted;
          if (is_weight)
            footprints[rank].wave_traffic[wave][static_cast<int>(side)] += counted + stored;
        }
      }
    });
  }
  for (const Rank rank : workload.ranks) {
    for (const int side : {0, 1}) {
      footprints[rank].staging_bytes +=
          std::ranges::max(staging[rank], {}, [&](const auto& sides) { return sides[side]; })[side];
    }
  }
}

}  // namespace

JobPtr make_job(Scenario scenario) {
  Scenario origin{.cluster = scenario.cluster,
                  .expectations = std::move(scenario.expectations),
                  .document = std::move(scenario.document),
                  .stack = std::move(scenario.stack)};
  return make_job(problem_of(std::move(scenario)), std::move(origin));
}

JobPtr make_job(Problem problem, Scenario origin) {
  report_progress("finding what moves", 0);
  check_problem(problem);
  assign_waves(problem);
  Topology topology(std::move(problem.links), std::move(origin.cluster));
  topology.set_members(problem.workload.ranks);
  Scenario scenario{std::move(problem.name),        topology.cluster(),
                    std::move(problem.workload),    std::move(problem.options),
                    std::move(origin.expectations), std::move(origin.document),
                    std::move(origin.stack)};
  const Workload& workload = scenario.workload;
  Demand demand = make_demand(workload);
  Floor floor = find_floor(demand, topology, workload);
  std::vector<Footprint> footprints(topology.gpus());
  for (const Family& family : demand.families) {
    const Tensor& tensor = workload.tensors[family.tensors.front()];
    add_source(tensor, family.copies(), footprints);
    add_target(tensor, family.copies(), footprints);
  }
  for (int t = 0; t < std::ssize(workload.tensors); ++t) {
    if (workload.repeats_source(t))
      add_source(workload.tensors[t], -workload.tensors[t].count, footprints);
  }
  if (workload.waves > 1) {
    add_staging_of_waves(workload, footprints);
  } else {
    for (const Quantization& quantization : workload.quantizations)
      add_quantization(workload.tensors[quantization.tensor], quantization, footprints);
  }
  const std::vector<Index> reserved = workload.reserved_bytes(topology.gpus());
  for (const Rank rank : workload.ranks) footprints[rank].reserved_bytes = reserved[rank];
  Floor effective_floor = find_effective_floor(demand, topology, workload);
  return std::make_shared<Job>(Job{std::move(scenario), std::move(topology), std::move(demand),
                                   std::move(floor), std::move(footprints),
                                   std::move(effective_floor)});
}

}  // namespace restitch
