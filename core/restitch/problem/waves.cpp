#include "restitch/problem/waves.hpp"

#include <fmt/core.h>

#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "restitch/base/quantity.hpp"

namespace restitch {
namespace {

/// Each wave ends with its pipelines drained, so more would cost more time than any cap is worth.
constexpr Index most_buckets = 1024;

Index tile_elements(const Shard& shard) {
  Index elements = 0;
  for (const Tile& tile : shard.tiles) elements += volume(tile.box);
  return elements;
}

/// The same tiles, one after another in a buffer that no other tensor shares.
LayoutPtr packed_layout(const Layout& layout) {
  std::vector<Shard> shards = layout.shards();
  for (Shard& shard : shards) {
    shard.buffer_elements = 0;
    shard.buffer_shape.clear();
    shard.padding.clear();
    for (Tile& tile : shard.tiles) {
      tile = {tile.box, shard.buffer_elements, row_major_strides(extents(tile.box))};
      shard.buffer_elements += volume(tile.box);
    }
  }
  return Layout::partial(layout.shape(), std::move(shards));
}

/// The staging that some quantisations need together, by rank.
class StagingSum {
 public:
  explicit StagingSum(const Problem& problem)
      : workload_(problem.workload), gpus_(problem.links.gpus.size()) {}

  void add(const Quantization& q) {
    for_each_staging(workload_, q, [&](const Holding& holding, int, Side) {
      copies_[{holding.layout.get(), size_of(holding.dtype)}] += workload_.tensors[q.tensor].count;
    });
  }

  [[nodiscard]] std::vector<Index> bytes() const {
    constexpr Index most_padding = 15;
    std::vector<Index> sums(gpus_);
    for (const auto& [kind, copies] : copies_) {
      for (const Shard& shard : kind.first->shards()) {
        const Index each = tile_elements(shard) * kind.second + most_padding;
        for (const Rank rank : shard.ranks) sums[rank] += each * copies;
      }
    }
    return sums;
  }

 private:
  const Workload& workload_;
  std::size_t gpus_;
  std::map<std::pair<const Layout*, int>, Index> copies_;  // by layout and size of an element
};

/// The least that any GPU has left beside the tensors as they are stored.
Index least_free_memory(const Problem& problem, const std::vector<Index>& staging) {
  const Workload& workload = problem.workload;
  std::map<const Layout*, Index> bytes;  // for each element
  for (const Tensor& tensor : workload.tensors) {
    for (const Side side : {Side::source, Side::target}) {
      if (!workload.on_host(side))
        bytes[tensor.on(side).layout.get()] += tensor.count * size_of(tensor.on(side).dtype);
    }
  }
  for (const Quantization& q : workload.quantizations) {
    const Tensor& tensor = workload.tensors[q.tensor];
    if (q.gather < 0 && !workload.on_host(q.side))
      bytes[tensor.on(q.side).layout.get()] += tensor.count * size_of(q.stored);
  }
  std::vector<Index> free = staging;
  for (const auto& [layout, each] : bytes) {
    for (const Shard& shard : layout->shards()) {
      for (const Rank rank : shard.ranks) free[rank] -= tile_elements(shard) * each;
    }
  }
  const std::vector<Index> reserved = workload.reserved_bytes(static_cast<int>(free.size()));
  Index least = std::numeric_limits<Index>::max();
  for (const Rank rank : workload.ranks) {
    free[rank] -= reserved[rank];
    if (staging[rank] > 0) least = std::min(least, problem.links.gpus[rank].memory + free[rank]);
  }
  return least;
}

/// Equal weights of equal ranks lie side by side, so that dealing them in turn gives every bucket
/// its share of every link's work.
std::vector<int> dealing_order(const Workload& workload) {
  std::vector<int> order(workload.quantizations.size());
  std::iota(order.begin(), order.end(), 0);
  const auto first_rank = [](const Holding& holding) {
    return holding.layout->shards().empty() ? 0 : holding.layout->shards().front().ranks.front();
  };
  std::ranges::stable_sort(order, {}, [&](int index) {
    const Tensor& tensor = workload.tensors[workload.quantizations[index].tensor];
    return std::tuple{volume(tensor.shape()), first_rank(tensor.source), first_rank(tensor.target)};
  });
  return order;
}

/// The fewest buckets that each keep within `budget`, or else the most that there may be.
Index count_buckets(const Problem& problem, const std::vector<int>& order, Index whole,
                    Index budget) {
  const Index most = std::min(std::ssize(order), most_buckets);
  for (Index count = ceil_div(whole, budget); count < most; count += 1 + count / 16) {
    bool fits = true;
    for (Index bucket = 0; bucket < count && fits; ++bucket) {
      StagingSum sum(problem);
      for (Index i = bucket; i < std::ssize(order); i += count)
        sum.add(problem.workload.quantizations[order[i]]);
      fits = std::ranges::max(sum.bytes()) <= budget;
    }
    if (fits) return count;
  }
  return most;
}

/// The staging of the largest weight on any one rank. Throws if that is all of the cap.
Index largest_staging(const Problem& problem) {
  Index largest = 0;
  std::set<const Layout*> seen;
  for (const Quantization& q : problem.workload.quantizations) {
    const Tensor& tensor = problem.workload.tensors[q.tensor];
    if (!seen.insert(tensor.on(q.side).layout.get()).second) continue;
    StagingSum sum(problem);
    sum.add(q);
    const std::vector<Index> bytes = sum.bytes();
    const auto worst = std::ranges::max_element(bytes);
    largest = std::max(largest, *worst);
    if (const auto cap = problem.options.extra_memory; cap && *worst >= *cap) {
      throw InputError(fmt::format(
          "options.extra_memory: {} is too small; rank {} needs {} to quantise its part of {}, and "
          "more for messages",
          format_bytes(static_cast<double>(*cap)), worst - bytes.begin(),
          format_bytes(static_cast<double>(*worst)), tensor.name));
    }
  }
  return largest;
}

void deal_buckets(Workload& workload, const std::vector<int>& order, Index buckets) {
  std::unordered_map<std::string_view, Tensor*> by_name;
  for (Tensor& tensor : workload.tensors) by_name[tensor.name] = &tensor;
  std::map<const Layout*, LayoutPtr> packed;
  const bool gathers = std::ranges::any_of(workload.tensors, &Tensor::gathers);
  for (Index i = 0; i < std::ssize(order); ++i) {
    Quantization& q = workload.quantizations[order[i]];
    Tensor& tensor = workload.tensors[q.tensor];
    // A bucket is gathered while the one before it travels.
    tensor.wave = static_cast<int>(i % buckets) + (gathers ? 1 : 0);
    if (q.side == Side::source) by_name.at(q.scales_name)->wave = tensor.wave;
    if (q.gather >= 0) {
      workload.tensors[q.gather].wave = tensor.wave - 1;
      continue;
    }
    Holding& staging = q.side == Side::source ? tensor.source : tensor.target;
    q.kept = {staging.layout, q.stored, staging.buffer_prefix};
    LayoutPtr& layout = packed[staging.layout.get()];
    if (!layout) layout = packed_layout(*staging.layout);
    staging = {layout, staging.dtype, tensor.name + " (staged)"};
  }
  workload.waves = static_cast<int>(buckets) + (gathers ? 1 : 0);
}

}  // namespace

void assign_waves(Problem& problem) {
  Workload& workload = problem.workload;
  if (workload.waves > 0) return;
  workload.waves = 1;
  // Only the join of two sides says all that dealing needs to know.
  if (workload.quantizations.empty() || workload.quantizations[0].scales_name.empty()) return;

  StagingSum sum(problem);
  for (const Quantization& q : workload.quantizations) sum.add(q);
  const std::vector<Index> staging = sum.bytes();
  const Index whole = std::ranges::max(staging);
  Index room = problem.options.extra_memory.value_or(least_free_memory(problem, staging));
  if (room <= 0 && !problem.options.extra_memory) room = 2 * whole;  // nothing would make it fit

  // Messages need scratch too: a tenth is enough beside all of the staging, and half is ample.
  const bool at_once = whole <= room - room / 10;
  if (at_once && std::ranges::none_of(workload.tensors, &Tensor::gathers)) return;
  const std::vector<int> order = dealing_order(workload);
  const Index budget = std::max(room / 2, largest_staging(problem));
  deal_buckets(workload, order, at_once ? 1 : count_buckets(problem, order, whole, budget));
}

}  // namespace restitch
