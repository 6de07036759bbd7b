#include "restitch/layout/side.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "restitch/base/error.hpp"

namespace restitch {

std::vector<Rank> ranks_of_side(const Workload& workload, Side side) {
  const std::vector<Rank>& known =
      side == Side::source ? workload.source_ranks : workload.target_ranks;
  if (!known.empty()) return known;
  std::vector<Rank> ranks;
  std::set<Rank> listed;
  std::set<const Layout*> seen;
  for (const Tensor& tensor : workload.tensors) {
    const Layout& layout = *tensor.on(side).layout;
    if (!seen.insert(&layout).second) continue;
    for (const Rank rank :
         layout.mesh() && !workload.model ? layout.mesh()->ranks : layout.ranks()) {
      if (listed.insert(rank).second) ranks.push_back(rank);
    }
  }
  if (workload.model) std::ranges::sort(ranks);
  return ranks;
}

SideLayout seat(const SideLayout& side, const std::vector<Rank>& ranks) {
  SideLayout seated{ranks, side.tensors};
  std::map<const Layout*, LayoutPtr> moved;
  for (HeldTensor& tensor : seated.tensors) {
    LayoutPtr& layout = moved[tensor.holding.layout.get()];
    if (!layout) {
      std::vector<Shard> shards = tensor.holding.layout->shards();
      for (Shard& shard : shards) {
        std::vector<Rank> seats;
        for (std::size_t first = 0; first < ranks.size(); first += side.ranks.size()) {
          for (const Rank rank : shard.ranks) seats.push_back(ranks[first + rank]);
        }
        std::ranges::sort(seats);
        shard.ranks = std::move(seats);
      }
      layout = Layout::partial(tensor.holding.layout->shape(), std::move(shards));
    }
    tensor.holding.layout = layout;
  }
  return seated;
}

SideLayout side_of(const Workload& workload, Side side) {
  if (workload.tensors.empty()) throw InputError("this scenario moves no tensor");
  std::map<std::string_view, const Quantization*> quantized;
  std::set<std::pair<const Layout*, std::string>> made_scales;  // which the source does not store
  for (const Quantization& q : workload.quantizations) {
    if (q.side != side) continue;
    if (side == Side::target) quantized[workload.tensors[q.tensor].name] = &q;
    if (side == Side::source) made_scales.emplace(q.scales.layout.get(), q.scales.buffer_prefix);
  }

  const Workload stored{workload.stored_tensors()};
  SideLayout layout{ranks_of_side(workload, side)};
  for (int t = 0; t < std::ssize(stored.tensors); ++t) {
    const Tensor& tensor = stored.tensors[t];
    HeldTensor held{tensor.name, tensor.on(side), tensor.stage};
    if (held.holding.layout->reduction().contributors > 1) {
      throw InputError(fmt::format(
          "the source of tensor '{}' is Partial, and a layout file holds only finished values",
          tensor.name));
    }
    if (side == Side::source &&
        (stored.repeats_source(t) ||
         made_scales.contains({held.holding.layout.get(), held.holding.buffer_prefix})))
      continue;
    for (Index copy = 0; copy < tensor.count; ++copy) {
      layout.tensors.push_back(held);
      if (tensor.count == 1) break;
      layout.tensors.back().name += fmt::format(".{}", copy);
      layout.tensors.back().holding.buffer_prefix += fmt::format(".{}", copy);
    }
    const auto q = quantized.find(tensor.name);
    if (q == quantized.end()) continue;
    const std::string& name = q->second->scales_name;
    const Shape block = q->second->block_shape();
    const Scaling scaling{name.empty() ? tensor.name + "_scale_inv" : name, block[0], block[1]};
    layout.tensors.back().scaling = scaling;
    layout.tensors.push_back({scaling.scales, q->second->scales, tensor.stage});
  }
  return layout;
}

}  // namespace restitch
