#include "tests/support/layout_files.hpp"

#include <fmt/core.h>

#include <numeric>
#include <random>

#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

class LayoutDice {
 public:
  explicit LayoutDice(int seed) : engine_(seed) {}

  Index below(Index bound) { return static_cast<Index>(engine_() % bound); }

  Box box_within(Box box) {
    for (Range& range : box) {
      range.begin += below(range.size());
      range.end -= below(range.size());
    }
    return box;
  }

  /// Disjoint boxes that make up `box`.
  void cut(const Box& box, int depth, std::vector<Box>& parts) {
    const Index dim = box.empty() ? 0 : below(std::ssize(box));
    if (depth == 0 || box.empty() || box[dim].size() < 2) return parts.push_back(box);
    Box low = box;
    Box high = box;
    low[dim].end = high[dim].begin = box[dim].begin + 1 + below(box[dim].size() - 1);
    cut(low, depth - 1, parts);
    cut(high, depth - 1, parts);
  }

  /// Puts a piece past the end of one axis of a buffer, which grows to take it.
  void place(Json& layout, const std::string& tensor, const Box& box, bool mixed) {
    Json& buffers = layout["ranks"][below(std::ssize(layout["ranks"]))]["buffers"];
    std::vector<Json> axes;
    for (int d = 0; d < std::ssize(box); ++d) {
      if (box[d].size() > 1 || below(3) > 0) axes.emplace_back(d);
    }
    if (below(4) == 0) axes.insert(axes.begin(), nullptr);
    if (axes.size() > 1 && below(3) == 0) std::swap(axes.back(), axes[below(std::ssize(axes))]);

    const std::string name =
        fmt::format("b{}.{}", axes.size(), axes.empty() ? std::ssize(buffers) : below(2));
    auto buffer = std::find_if(buffers.begin(), buffers.end(),
                               [&](const Json& b) { return b["name"] == name; });
    if (buffer == buffers.end()) {
      buffers.push_back({{"name", name},
                         {"shape", Shape(axes.size())},
                         {"dtype", mixed && below(2) == 0 ? "bfloat16" : "float32"},
                         {"pieces", Json::array()}});
      buffer = buffers.end() - 1;
    }
    auto shape = (*buffer)["shape"].get<Shape>();
    std::vector<Index> offset(axes.size());
    if (!axes.empty()) {
      const Index along = below(std::ssize(axes));
      offset[along] = shape[along] + below(4) / 3;
    }
    for (std::size_t a = 0; a < axes.size(); ++a)
      shape[a] = std::max(shape[a], offset[a] + (axes[a].is_null() ? 1 : box[axes[a]].size()));
    (*buffer)["shape"] = shape;
    Json ranges = Json::array();
    for (const Range range : box) ranges.push_back({range.begin, range.end});
    (*buffer)["pieces"].push_back(
        {{"tensor", tensor}, {"box", ranges}, {"offset", offset}, {"axes", axes}});
  }

  Json bare_layout() {
    Json layout{{"format", "restitch-layout"}, {"version", 1}};
    for (Index rank = 0, ranks = 1 + below(5); rank < ranks; ++rank)
      layout["ranks"].push_back({{"rank", rank}, {"buffers", Json::array()}});
    return layout;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace

ElementMap elements_of_file(const Json& layout) {
  ElementMap elements;
  for (const Json& rank : layout.at("ranks")) {
    for (const Json& buffer : rank.at("buffers")) {
      const auto outer = buffer.at("shape").get<Shape>();
      for (const Json& piece : buffer.at("pieces")) {
        const std::string tensor = piece.at("tensor");
        const auto shape = layout.at("tensors").at(tensor).at("shape").get<Shape>();
        const auto box = piece.at("box").get<std::vector<std::array<Index, 2>>>();
        const auto offset = piece.at("offset").get<std::vector<Index>>();
        std::vector<int> axes(outer.size());
        std::iota(axes.begin(), axes.end(), 0);
        for (std::size_t a = 0; a < axes.size() && piece.contains("axes"); ++a)
          axes[a] = piece["axes"][a].is_null() ? -1 : piece["axes"][a].get<int>();
        Shape sizes;
        for (const auto& [begin, end] : box) sizes.push_back(end - begin);
        for (Index i = 0; i < volume(sizes); ++i) {
          const std::vector<Index> at = unravel(i, sizes);
          Index element = 0;
          for (std::size_t d = 0; d < at.size(); ++d)
            element = element * shape[d] + box[d][0] + at[d];
          Index address = 0;
          for (std::size_t a = 0; a < axes.size(); ++a)
            address = address * outer[a] + offset[a] + (axes[a] < 0 ? 0 : at[axes[a]]);
          elements[{rank.at("rank"), buffer.at("name"), address}] = {buffer.at("dtype"), tensor,
                                                                     element};
        }
      }
    }
  }
  return elements;
}

LayoutPair random_layouts(int seed) {
  LayoutDice dice(seed);
  LayoutPair pair{dice.bare_layout(), dice.bare_layout()};
  const bool mixed = seed % 3 == 0;
  for (Index t = 0, tensors = 1 + dice.below(4); t < tensors; ++t) {
    const std::string name = fmt::format("t{}", t);
    Shape shape(dice.below(8) == 0 ? 0 : 1 + dice.below(3));
    for (Index& size : shape) size = 1 + dice.below(9);
    const Box whole = whole_box(shape);
    const Box held = dice.below(4) == 0 ? dice.box_within(whole) : whole;
    for (Json* layout : {&pair.source, &pair.target}) {
      (*layout)["tensors"][name] = {{"shape", shape}, {"dtype", "float32"}};
      std::vector<Box> parts;
      dice.cut(held, static_cast<int>(dice.below(4)), parts);
      if (layout == &pair.target && t > 0) parts.resize(dice.below(std::ssize(parts) + 1));
      for (Index extra = dice.below(4); extra > 0; --extra) {
        parts.push_back(parts.empty() || dice.below(2) == 0 ? dice.box_within(held)
                                                            : parts[dice.below(std::ssize(parts))]);
      }
      for (const Box& part : parts) dice.place(*layout, name, part, mixed);
    }
  }
  return pair;
}

std::vector<std::vector<std::filesystem::path>> reference_layouts() {
  std::map<std::string, std::vector<std::filesystem::path>> by_config;
  if (const auto folder = shared_path("reference/layouts")) {
    for (const auto& entry : std::filesystem::directory_iterator(*folder)) {
      const auto file = nlohmann::json::parse(read_text(entry.path()));
      by_config[file.at("origin").at("config").dump()].push_back(entry.path());
    }
  }
  std::vector<std::vector<std::filesystem::path>> groups;
  for (auto& [config, files] : by_config) {
    std::ranges::sort(files);
    groups.push_back(std::move(files));
  }
  return groups;
}

}  // namespace restitch::test
