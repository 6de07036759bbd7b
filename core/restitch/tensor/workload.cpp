#include "restitch/tensor/workload.hpp"

#include <fmt/core.h>

#include <set>

#include "restitch/base/error.hpp"
#include "restitch/base/text.hpp"

namespace restitch {

int Workload::find_tensor(std::string_view name) const {
  if (tensors.empty()) throw InputError("this scenario moves no tensor");
  if (name.empty()) {
    const auto moved = std::ranges::find_if(
        tensors, [](const Tensor& tensor) { return !tensor.target.layout->shards().empty(); });
    return moved == tensors.end() ? 0 : static_cast<int>(moved - tensors.begin());
  }
  std::vector<std::string> names;
  for (const Tensor& tensor : tensors) {
    if (tensor.name == name) return static_cast<int>(names.size());
    names.push_back(tensor.name);
  }
  if (std::ranges::count(names, to_lower(name), to_lower) == 1)
    return static_cast<int>(std::ranges::find(names, to_lower(name), to_lower) - names.begin());
  throw InputError(fmt::format("no tensor is named '{}'; {}", name, suggest(name, names)));
}

std::vector<Tensor> Workload::stored_tensors() const {
  std::vector<Tensor> stored = tensors;
  for (const Quantization& q : quantizations) {
    Holding& holding = q.side == Side::source ? stored[q.tensor].source : stored[q.tensor].target;
    if (q.kept.layout) holding = q.kept;
    holding.dtype = q.stored;
  }
  std::erase_if(stored, [](const Tensor& tensor) { return tensor.gathers; });
  return stored;
}

std::vector<Index> Workload::reserved_bytes(int gpus) const {
  std::vector<Index> bytes(gpus);
  for (const Side side : {Side::source, Side::target}) {
    const Index reserved = side == Side::source ? source_reserved : target_reserved;
    if (reserved == 0) continue;
    const std::vector<Rank>& listed = side == Side::source ? source_ranks : target_ranks;
    std::set<Rank> members(listed.begin(), listed.end());
    for (std::size_t t = 0; listed.empty() && t < tensors.size(); ++t) {
      for (const Shard& shard : tensors[t].on(side).layout->shards())
        members.insert(shard.ranks.begin(), shard.ranks.end());
    }
    for (const Rank rank : members) bytes[rank] += reserved;
  }
  return bytes;
}

bool Workload::repeats_source(int tensor) const {
  const Tensor& own = tensors[tensor];
  for (int t = tensor - 1; t >= 0 && tensors[t].name == own.name; --t) {
    const Holding& other = tensors[t].source;
    if (other.layout == own.source.layout && other.buffer_prefix == own.source.buffer_prefix)
      return true;
  }
  return false;
}

}  // namespace restitch
