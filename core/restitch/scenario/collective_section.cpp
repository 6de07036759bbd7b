// Reads the `collective` section, and states each collective as a source and a target layout.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "restitch/base/limits.hpp"
#include "restitch/base/text.hpp"
#include "restitch/scenario/sections.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

using Counts = std::vector<std::vector<Index>>;
using LayoutPair = std::pair<LayoutPtr, LayoutPtr>;

Counts read_counts(const Node& node, std::size_t ranks, Index max_elements) {
  const auto require_one_per_rank = [&](const Node& list, std::string_view what) {
    if (list.items().size() != ranks) {
      list.fail(fmt::format("needs one {} for each of the {} ranks, but has {}", what, ranks,
                            list.items().size()));
    }
  };
  require_one_per_rank(node, "row");
  Counts counts;
  Index total = 0;
  for (const Node& row : node.items()) {
    require_one_per_rank(row, "count");
    counts.emplace_back();
    for (const Node& count : row.items()) {
      counts.back().push_back(count.integer(0, max_elements));
      total += counts.back().back();
      if (total > max_elements) node.fail(fmt::format("adds up to more than {}", max_elements));
    }
  }
  return counts;
}

Index largest_buffer(const Counts& counts) {
  Index largest = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    Index sent = 0;
    Index received = 0;
    for (std::size_t j = 0; j < counts.size(); ++j) {
      sent += counts[i][j];
      received += counts[j][i];
    }
    largest = std::max({largest, sent, received});
  }
  return largest;
}

Index read_collective_size(const Node& node, const Collective& collective) {
  const Index bytes = node.bytes();
  const int element = size_of(collective.dtype);
  if (bytes % element != 0) {
    node.fail(fmt::format("{} bytes are not a whole number of {} elements; use a multiple of {}",
                          bytes, name_of(collective.dtype), element));
  }
  if (const Index most = limits::total_bytes / std::ssize(collective.ranks); bytes > most) {
    node.fail(
        fmt::format("is above the limit of {} bytes for {} ranks", most, collective.ranks.size()));
  }
  return bytes;
}

Rank read_root(const Node& node, const std::vector<Rank>& ranks) {
  const auto root = static_cast<Rank>(node.integer(0, limits::ranks));
  if (std::ranges::find(ranks, root) == ranks.end()) {
    node.fail(
        fmt::format("rank {} is not among the ranks {}; the root is a rank of the cluster, "
                    "not a position in the list",
                    root, format_ranks(ranks)));
  }
  return root;
}

/// The tensor is every rank's input, one after another; a receiver stores its parts by sender.
LayoutPair counted_layouts(const Collective& collective) {
  std::vector<Shard> inputs;
  inputs.reserve(collective.ranks.size());
  for (const Rank rank : collective.ranks) inputs.push_back({.ranks = {rank}});
  std::vector<Shard> outputs = inputs;
  const auto append = [](Shard& shard, Range range) {
    if (range.empty()) return;
    shard.tiles.push_back({.box = {range}, .offset = shard.buffer_elements, .strides = {1}});
    shard.buffer_elements += range.size();
  };
  Index end = 0;
  for (std::size_t from = 0; from < inputs.size(); ++from) {
    const Index begin = end;
    for (std::size_t to = 0; to < outputs.size(); ++to) {
      append(outputs[to], {end, end + collective.counts[from][to]});
      end += collective.counts[from][to];
    }
    append(inputs[from], {begin, end});
  }
  return {std::make_shared<Layout>(Shape{end}, std::move(inputs)),
          std::make_shared<Layout>(Shape{end}, std::move(outputs))};
}

LayoutPair collective_layouts(const Collective& collective) {
  using enum CollectiveOp;
  const std::vector<Rank>& all = collective.ranks;
  Shape shape{collective.bytes / size_of(collective.dtype)};
  if (collective.op == all_to_all || collective.op == send_recv) {
    shape.insert(shape.begin(), std::ssize(all));  // a row for each sender
  }
  const auto on = [&](const std::vector<Rank>& ranks, Placement placement) {
    return mesh_layout(shape,
                       {.shape = {std::ssize(ranks)}, .ranks = ranks, .placements = {placement}});
  };
  const Placement whole;
  const Placement parts = Placement::shard(0);
  const Placement terms = Placement::partial(collective.reduce);
  const std::vector<Rank> root{collective.root};
  switch (collective.op) {
    case all_reduce:
      return {on(all, terms), on(all, whole)};
    case reduce_scatter:
      return {on(all, terms), on(all, parts)};
    case all_gather:
      return {on(all, parts), on(all, whole)};
    case all_to_all:
      return {on(all, parts), on(all, Placement::shard(1))};
    case broadcast:
      return {on(root, whole), on(all, whole)};
    case reduce:
      return {on(all, terms), on(root, whole)};
    case gather:
      return {on(all, parts), on(root, whole)};
    case scatter:
      return {on(root, whole), on(all, parts)};
    case send_recv: {
      std::vector<Rank> next = all;
      std::ranges::rotate(next, next.begin() + 1);
      return {on(all, parts), on(next, parts)};
    }
    default:
      return counted_layouts(collective);
  }
}

}  // namespace

Workload read_collective(const Node& section, int gpus) {
  // A key that the op has no use for is checked all the same, so that a sweep can vary `op`.
  section.allow_keys({"op", "ranks", "size", "dtype", "reduce", "root", "counts"});
  Collective collective;
  const Node& op = section.at("op");
  const std::string& op_name = op.text();
  collective.op = op.blame([&] { return parse_collective_op(op_name); });
  if (section.find("ranks") == nullptr && gpus < limits::ranks) {
    collective.ranks.resize(gpus);
    std::iota(collective.ranks.begin(), collective.ranks.end(), 0);
  } else {
    collective.ranks = read_ranks(section.at("ranks"), gpus);
  }
  if (const Node* dtype = section.find("dtype")) collective.dtype = read_dtype(*dtype);
  if (const Node* reduce = section.find("reduce")) {
    const std::string& name = reduce->text();
    collective.reduce = reduce->blame([&] { return parse_reduce_op(name); });
  }
  const Node* root = section.find("root");
  collective.root = root ? read_root(*root, collective.ranks) : collective.ranks.front();

  const int element = size_of(collective.dtype);
  const bool counted = collective.op == CollectiveOp::all_to_all_v;
  const bool barrier = collective.op == CollectiveOp::barrier;
  if (section.find("size") || (!counted && !barrier)) {
    collective.bytes = read_collective_size(section.at("size"), collective);
  }
  if (section.find("counts") || counted) {
    collective.counts =
        read_counts(section.at("counts"), collective.ranks.size(), limits::total_bytes / element);
  }
  if (counted) collective.bytes = largest_buffer(collective.counts) * element;
  if (barrier) collective.bytes = 0;

  Workload workload{.ranks = collective.ranks};
  std::ranges::sort(workload.ranks);
  if (!barrier) {
    auto [source, target] = section.blame([&] { return collective_layouts(collective); });
    workload.tensors.push_back({.name = "data",
                                .source = {std::move(source), collective.dtype, "input"},
                                .target = {std::move(target), collective.dtype, "output"}});
  }
  workload.collective = std::move(collective);
  return workload;
}

}  // namespace restitch
