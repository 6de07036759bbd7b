// Turns the records of layout files, which go by rank, into layouts, which go by tensor.

#include <fmt/format.h>

#include <boost/pending/disjoint_sets.hpp>
#include <numeric>
#include <set>
#include <unordered_map>

#include "restitch/base/error.hpp"
#include "restitch/base/files.hpp"
#include "restitch/layout/layout_records.hpp"

namespace restitch {
namespace {

std::vector<std::filesystem::path> layout_files_at(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return {path};
  note_input(path);
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (entry.path().extension() == ".json" && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry.path());
  }
  if (files.empty())
    throw InputError(fmt::format("{}: this folder has no layout file (*.json)", path.string()));
  // rank2.json goes before rank10.json, so that tensors keep the order of rank 0.
  std::ranges::sort(files, {},
                    [](const auto& file) { return std::pair(file.native().size(), file); });
  return files;
}

class LayoutMaker {
 public:
  explicit LayoutMaker(const LayoutRecords& records)
      : records_(records), uses_(records.tensors.size()) {
    std::map<Rank, const decltype(records.contents)::value_type*> by_first_rank;
    for (const auto& content : records.contents)
      by_first_rank[std::ranges::min(content.second)] = &content;
    for (const auto& [rank, content] : by_first_rank) {
      for (const LayoutRecords::Piece& piece : content->first)
        uses_[piece.tensor].push_back({static_cast<int>(groups_.size()), piece.buffer, piece.tile});
      groups_.push_back(&content->second);
    }
  }

  void append(int tensor, std::vector<HeldTensor>& held) {
    const LayoutRecords::Declaration& declared = records_.tensors[tensor];
    std::map<DType, std::vector<Use>> by_dtype;
    for (const Use& use : uses_[tensor]) {
      const Box& box = records_.tiles[use.tile].box;
      if (declared.file < 0) fail(declared, use, "is of a tensor that `tensors` does not list");
      if (box.size() != declared.shape.size() || !lies_within(box, declared.shape)) {
        fail(declared, use,
             fmt::format("lies outside that tensor, whose shape is [{}]",
                         fmt::join(declared.shape, ", ")));
      }
      if (volume(box) > 0) by_dtype[records_.buffers[use.buffer].dtype].push_back(use);
    }
    if (by_dtype.empty()) by_dtype.try_emplace(declared.dtype);
    for (const auto& [dtype, uses] : by_dtype)
      held.push_back({declared.name, holding_of(declared.shape, dtype, uses)});
  }

 private:
  /// A piece, on a group of ranks that all hold the same.
  struct Use {
    int group;
    int buffer;
    int tile;
  };

  static bool lies_within(const Box& box, const Shape& shape) {
    return std::ranges::equal(
        box, shape, [](Range range, Index size) { return Range{0, size}.contains(range); });
  }

  [[noreturn]] void fail(const LayoutRecords::Declaration& tensor, const Use& use,
                         std::string_view fault) const {
    const Rank rank = std::ranges::min(*groups_[use.group]);
    throw InputError(fmt::format("{}: rank {}, buffer '{}': {} of tensor '{}' {}",
                                 records_.files[records_.file_of_rank.at(rank)], rank,
                                 records_.buffers[use.buffer].name,
                                 to_string(records_.tiles[use.tile].box), tensor.name, fault));
  }

  /// Where all of a tensor's buffers have one name, its layout does not, so that layers share it.
  Holding holding_of(const Shape& shape, DType dtype, const std::vector<Use>& uses) {
    const auto name_of_use = [&](const Use& use) -> const std::string& {
      return records_.buffers[use.buffer].name;
    };
    const bool one_name =
        std::ranges::adjacent_find(uses, std::not_equal_to(), name_of_use) == uses.end();
    std::vector<Index> key = shape;
    key.push_back(-1);
    for (const Use& use : uses)
      key.insert(key.end(), {use.group, one_name ? -1 : use.buffer, use.tile});
    LayoutPtr& layout = layouts_[std::move(key)];
    if (!layout) layout = Layout::partial(shape, shards_of(uses, one_name));
    return {layout, dtype, one_name && !uses.empty() ? name_of_use(uses.front()) : ""};
  }

  [[nodiscard]] std::vector<Shard> shards_of(const std::vector<Use>& uses, bool one_name) const {
    std::vector<Shard> shards;
    std::map<std::vector<int>, std::size_t> numbers;  // by buffer and tiles
    for (auto use = uses.begin(); use != uses.end();) {
      const Use first = *use;
      std::vector<int> key{first.buffer};
      for (; use != uses.end() && use->group == first.group && use->buffer == first.buffer; ++use)
        key.push_back(use->tile);
      const auto [entry, is_new] = numbers.emplace(key, shards.size());
      if (is_new) {
        const LayoutRecords::Buffer& buffer = records_.buffers[first.buffer];
        const Shape& shape = records_.buffer_shapes[buffer.shape];
        shards.push_back({.buffer_elements = volume(shape),
                          .buffer_suffix = one_name ? "" : buffer.name,
                          .buffer_shape = shape});
        for (const int tile : std::span(key).subspan(1))
          shards.back().tiles.push_back(records_.tiles[tile]);
        std::ranges::stable_sort(shards.back().tiles, {}, &Tile::offset);
      }
      std::vector<Rank>& ranks = shards[entry->second].ranks;
      ranks.insert(ranks.end(), groups_[first.group]->begin(), groups_[first.group]->end());
    }
    for (Shard& shard : shards) std::ranges::sort(shard.ranks);
    return shards;
  }

  const LayoutRecords& records_;
  std::vector<const std::vector<Rank>*> groups_;
  std::vector<std::vector<Use>> uses_;  // by tensor
  std::map<std::vector<Index>, LayoutPtr> layouts_;
};

/// Ranks that share no tensor, not even by way of others, are taken for different pipeline stages.
void infer_stages(SideLayout& side) {
  boost::disjoint_sets_with_storage<> sets(side.ranks.size());
  std::set<const Layout*> seen;
  for (const HeldTensor& tensor : side.tensors) {
    if (!seen.insert(tensor.holding.layout.get()).second) continue;
    const std::vector<Rank> ranks = tensor.holding.layout->ranks();
    for (const Rank rank : ranks) sets.union_set(ranks.front(), rank);
  }
  std::map<std::size_t, int> stages;
  for (const Rank rank : side.ranks) stages.emplace(sets.find_set(rank), stages.size());
  for (HeldTensor& tensor : side.tensors) {
    const std::vector<Shard>& shards = tensor.holding.layout->shards();
    if (!shards.empty()) tensor.stage = stages[sets.find_set(shards.front().ranks.front())];
  }
}

/// Checkpoints name the scales of an FP8 matrix after it, and have blocks of 128 x 128.
void infer_scalings(SideLayout& side) {
  constexpr Index block = 128;
  std::unordered_map<std::string_view, const Shape*> shapes;
  for (const HeldTensor& tensor : side.tensors)
    shapes[tensor.name] = &tensor.holding.layout->shape();
  for (HeldTensor& tensor : side.tensors) {
    const Shape& shape = tensor.holding.layout->shape();
    const DType dtype = tensor.holding.dtype;
    if (!is_floating(dtype) || size_of(dtype) > 1 || shape.size() != 2) continue;
    const auto scales = shapes.find(tensor.name + "_scale_inv");
    if (scales != shapes.end() &&
        *scales->second == Shape{ceil_div(shape[0], block), ceil_div(shape[1], block)})
      tensor.scaling = Scaling{std::string(scales->first), block, block};
  }
}

}  // namespace

LayoutFile load_layout(const std::filesystem::path& path) {
  const LayoutRecords records = read_layout_records(layout_files_at(path));
  if (records.file_of_rank.empty())
    throw InputError(fmt::format("{}: `ranks` is empty; list at least one", path.string()));
  LayoutFile file;
  for (const auto& [rank, number] : records.file_of_rank) {
    if (rank != std::ssize(file.files)) {
      throw InputError(fmt::format(
          "{}: rank {} is missing; ranks count from 0, and one that holds nothing has no buffers",
          path.string(), file.files.size()));
    }
    file.side.ranks.push_back(rank);
    file.files.push_back(records.files[number]);
  }
  LayoutMaker maker(records);
  for (int tensor = 0; tensor < std::ssize(records.tensors); ++tensor)
    maker.append(tensor, file.side.tensors);
  infer_stages(file.side);
  infer_scalings(file.side);
  return file;
}

}  // namespace restitch
