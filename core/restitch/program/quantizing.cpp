#include "restitch/program/quantizing.hpp"

#include <fmt/core.h>

#include <map>

#include "restitch/base/error.hpp"
#include "restitch/tensor/buffer.hpp"

namespace restitch::program {
namespace {

/// Rows of one of a shard's tiles.
struct TilePart {
  int tile = 0;
  Box box;
};

/// The shard's matrices in groups: one of whole blocks, or all that share one row of blocks, as
/// heads shorter than a block do when they are stored apart.
std::vector<std::vector<TilePart>> block_groups(const Shard& shard, Index all_rows, Index block) {
  std::vector<std::vector<TilePart>> groups;
  std::map<std::pair<Index, Range>, std::vector<TilePart>> shared;  // by row of blocks, and columns
  for (int tile = 0; tile < std::ssize(shard.tiles); ++tile) {
    const auto [begin, end] = shard.tiles[tile].box[0];
    const Range columns = shard.tiles[tile].box[1];
    const Index first = std::min(end, ceil_div(begin, block) * block);
    const Index last = std::max(first, end == all_rows ? end : end / block * block);
    if (first < last) groups.push_back({{tile, {{first, last}, columns}}});
    for (const Range rows : {Range{begin, first}, Range{last, end}}) {
      if (!rows.empty()) shared[{rows.begin / block, columns}].push_back({tile, {rows, columns}});
    }
  }
  for (auto& [key, parts] : shared) groups.push_back(std::move(parts));
  return groups;
}

/// Every place where the rank keeps the scales of a group. A target scales its own part of a block
/// that spans a whole dim.
std::vector<std::pair<const Shard*, Tile>> scales_of(const Tensor& tensor, const Quantization& q,
                                                     Rank rank,
                                                     const std::vector<TilePart>& group) {
  const Shape& shape = tensor.shape();
  const Shape block = q.block_shape();
  const Box& box = group.front().box;
  Box blocks;
  Shape grid;
  Index missing = 1;
  bool spans = false;
  for (const int d : {0, 1}) {
    blocks.push_back({box[d].begin / block[d], ceil_div(box[d].end, block[d])});
    grid.push_back(ceil_div(shape[d], block[d]));
    missing *= std::min(blocks[d].end * block[d], shape[d]) - blocks[d].begin * block[d];
    spans = spans || (grid[d] == 1 && q.side == Side::target);
  }
  for (const TilePart& part : group) missing -= volume(part.box);
  std::vector<std::pair<const Shard*, Tile>> places;
  for (const Shard* shard : q.scales.layout->shards_of(rank)) {
    for (const Tile& stored : shard->tiles) {
      const Tile tile = reshaped(stored, q.scales.layout->shape(), grid);
      if (contains(tile.box, blocks)) places.emplace_back(shard, tile.narrow(blocks));
    }
  }
  if ((missing == 0 || spans) && !places.empty()) return places;
  throw InputError(fmt::format(
      "rank {} cannot quantise {} {}: it lacks part of a {} x {} block, or of its scales", rank,
      tensor.name, to_string(box), block[0], block[1]));
}

/// Values and codes have the same tiles in the same order, each in its own buffers.
void quantize_shard(const Resolver& r, std::size_t index, std::size_t shard, Rank rank,
                    Kernel& kernel) {
  const Quantization& q = r.job.workload().quantizations[index];
  const Tensor& tensor = r.job.workload().tensors[q.tensor];
  const Storages::Quantized stored = r.storages.of_quantization(index);
  const auto view = [&](const Storage& storage, const TilePart& part, Index copy) {
    const Shard& own = storage.holding->layout->shards()[shard];
    return r.buffers.view(storage, own, rank, copy, own.tiles[part.tile].narrow(part.box));
  };
  for (const std::vector<TilePart>& group :
       block_groups(tensor.on(q.side).layout->shards()[shard], tensor.shape()[0], q.block)) {
    const auto parts = static_cast<int>(group.size());
    for (const auto& [scales_shard, scales] : scales_of(tensor, q, rank, group)) {
      for (Index copy = 0; copy < tensor.count; ++copy) {
        for (int part = 0; part < parts; ++part) {
          kernel.quantizes.push_back(
              {extents(group[part].box), view(stored.values, group[part], copy),
               view(stored.codes, group[part], copy),
               r.buffers.view(stored.scales, *scales_shard, rank, copy, scales), q.block, part,
               parts, q.block_shape()[1]});
        }
      }
    }
  }
}

}  // namespace

void compile_quantize(const Resolver& resolver, const Place& place, Kernel& kernel) {
  const Workload& workload = resolver.job.workload();
  const Side side = place.space == Space::source ? Side::source : Side::target;
  for (std::size_t index = 0; index < workload.quantizations.size(); ++index) {
    const Quantization& q = workload.quantizations[index];
    if (q.side != side || workload.tensors[q.tensor].wave != place.offset) continue;
    const Layout& layout = *workload.tensors[q.tensor].on(side).layout;
    for (const Shard* shard : layout.shards_of(place.rank))
      quantize_shard(resolver, index, shard - layout.shards().data(), place.rank, kernel);
  }
}

}  // namespace restitch::program
