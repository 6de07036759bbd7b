// DTensor's rule: placements apply from the first mesh dim to the last, each to what the earlier
// ones left to the rank. A strided shard first cuts that into `split_factor` parts, and takes its
// chunk of each.

#include <fmt/format.h>

#include <map>

#include "restitch/base/error.hpp"
#include "restitch/base/limits.hpp"
#include "restitch/tensor/layout.hpp"

namespace restitch {
namespace {

using Runs = std::vector<Range>;

Index run_length(const Runs& runs) {
  Index length = 0;
  for (const Range run : runs) length += run.size();
  return length;
}

Runs take_chunk(const Runs& runs, Index split_factor, Index parts, Index index) {
  const Range all{0, run_length(runs)};
  Runs kept;
  std::size_t run = 0;
  Index run_start = 0;  // local index of runs[run]
  for (Index split = 0; split < split_factor; ++split) {
    const Range part = torch_chunk(all, split_factor, split);
    if (part.empty()) break;
    for (Range wanted = torch_chunk(part, parts, index); !wanted.empty();) {
      while (run_start + runs[run].size() <= wanted.begin) run_start += runs[run++].size();
      const Index begin = runs[run].begin + wanted.begin - run_start;
      const Index end = std::min(runs[run].end, begin + wanted.size());
      if (!kept.empty() && kept.back().end == begin) {
        kept.back().end = end;
      } else {
        kept.push_back({begin, end});
      }
      wanted.begin += end - begin;
    }
  }
  return kept;
}

Shard shard_of_runs(const std::vector<Runs>& runs, Index& tile_budget) {
  Shape local;
  Shape counts;
  std::vector<std::vector<Index>> starts;  // the local index of each run
  for (const Runs& dim : runs) {
    local.push_back(0);
    counts.push_back(std::ssize(dim));
    starts.emplace_back();
    for (const Range run : dim) {
      starts.back().push_back(local.back());
      local.back() += run.size();
    }
  }
  tile_budget -= volume(counts);
  if (tile_budget < 0) {
    throw InputError(
        fmt::format("the layout has more than {} tiles; use smaller split factors", limits::tiles));
  }
  Shard shard{.buffer_elements = volume(local), .buffer_shape = local};
  const std::vector<Index> strides = row_major_strides(local);
  for (Index t = 0; t < volume(counts); ++t) {
    Tile tile{.strides = strides};
    const std::vector<Index> pick = unravel(t, counts);
    for (std::size_t d = 0; d < runs.size(); ++d) {
      tile.box.push_back(runs[d][pick[d]]);
      tile.offset += starts[d][pick[d]] * strides[d];
    }
    shard.tiles.push_back(std::move(tile));
  }
  return shard;
}

void check_and_normalise(const Shape& shape, Mesh& mesh) {
  if (mesh.placements.size() != mesh.shape.size()) {
    throw InputError(
        fmt::format("the mesh [{}] has {} dims but there are {} placements; give one for each dim",
                    fmt::join(mesh.shape, ", "), mesh.shape.size(), mesh.placements.size()));
  }
  if (volume(mesh.shape) != std::ssize(mesh.ranks)) {
    throw InputError(fmt::format("the mesh [{}] needs {} ranks but has {}",
                                 fmt::join(mesh.shape, ", "), volume(mesh.shape),
                                 mesh.ranks.size()));
  }
  const auto dims = static_cast<int>(shape.size());
  for (Placement& placement : mesh.placements) {
    if (placement.kind != Placement::Kind::shard) continue;
    if (placement.dim < -dims || placement.dim >= dims) {
      throw InputError(fmt::format(
          "{} is out of range for the shape [{}]; {}", to_string(placement), fmt::join(shape, ", "),
          dims == 0 ? "a scalar can only be Replicate() or Partial()"
                    : fmt::format("use a dim from {} to {}", -dims, dims - 1)));
    }
    if (placement.dim < 0) placement.dim += dims;
  }
}

Reduction reduction_of(const Mesh& mesh) {
  Reduction reduction;
  const Placement* first = nullptr;
  for (std::size_t m = 0; m < mesh.shape.size(); ++m) {
    const Placement& placement = mesh.placements[m];
    if (placement.kind != Placement::Kind::partial) continue;
    const ReduceOp op = placement.op == ReduceOp::avg ? ReduceOp::sum : placement.op;
    if (first != nullptr && op != reduction.op) {
      throw InputError(fmt::format("{} and {} do not commute; use one op, or only sum and avg",
                                   to_string(*first), to_string(placement)));
    }
    first = &placement;
    reduction.op = op;
    reduction.contributors *= static_cast<int>(mesh.shape[m]);
    if (placement.op == ReduceOp::avg) reduction.divisor *= static_cast<int>(mesh.shape[m]);
  }
  return reduction.contributors > 1 ? reduction : Reduction{};
}

}  // namespace

std::vector<Runs> mesh_runs(const Shape& shape, const Mesh& mesh, Index position) {
  std::vector<Runs> runs;
  for (const Index size : shape) runs.push_back(size > 0 ? Runs{{0, size}} : Runs{});
  const std::vector<Index> at = unravel(position, mesh.shape);
  for (std::size_t m = 0; m < at.size(); ++m) {
    const Placement& placement = mesh.placements[m];
    if (placement.kind != Placement::Kind::shard) continue;
    runs[placement.dim] =
        take_chunk(runs[placement.dim], placement.split_factor, mesh.shape[m], at[m]);
  }
  return runs;
}

LayoutPtr mesh_layout(const Shape& shape, Mesh mesh) {
  check_and_normalise(shape, mesh);
  const Reduction reduction = reduction_of(mesh);
  std::vector<Shard> shards;
  std::map<std::vector<Index>, std::size_t> shard_at;  // replicas share a shard
  Index tile_budget = limits::tiles;
  for (Index position = 0; position < std::ssize(mesh.ranks); ++position) {
    std::vector<Index> at = unravel(position, mesh.shape);
    Index contributor = 0;
    for (std::size_t m = 0; m < at.size(); ++m) {
      const Placement::Kind kind = mesh.placements[m].kind;
      if (kind == Placement::Kind::replicate) at[m] = 0;
      if (kind == Placement::Kind::partial) contributor = contributor * mesh.shape[m] + at[m];
    }
    const auto [entry, is_new] = shard_at.emplace(std::move(at), shards.size());
    if (is_new) {
      shards.push_back(shard_of_runs(mesh_runs(shape, mesh, position), tile_budget));
      shards.back().contributor = static_cast<int>(contributor);
    }
    shards[entry->second].ranks.push_back(mesh.ranks[position]);
  }
  return std::make_shared<Layout>(shape, std::move(shards), reduction, std::move(mesh));
}

}  // namespace restitch
