#include "restitch/document/values.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "restitch/base/limits.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"

namespace restitch {
namespace {

/// The items of a list, or of one text such as "(2, 4)" or "0-3, 8", each as a node.
std::vector<Node> listed_values(const Node& node) {
  if (node.kind == Node::Kind::list) return node.children;
  std::string_view text = trim(node.text());
  if (text.starts_with("torch.Size")) text.remove_prefix(10);
  while ((text.starts_with('(') && text.ends_with(')')) ||
         (text.starts_with('[') && text.ends_with(']'))) {
    text = trim(text.substr(1, text.size() - 2));
  }
  if (text.starts_with('(')) node.fail(fmt::format("a ')' is missing after '{}'", text));
  std::vector<std::string> parts = split(text, ',');
  if (parts.back().empty()) parts.pop_back();
  std::vector<Node> items(
      parts.size(),
      Node{.kind = Node::Kind::scalar, .path = node.path, .file = node.file, .line = node.line});
  for (std::size_t i = 0; i < parts.size(); ++i) items[i].scalar = parts[i];
  return items;
}

Range read_rank_range(const Node& node) {
  std::string text = node.text();
  if (const auto dash = text.find("\u2013"); dash != std::string::npos) text.replace(dash, 3, "-");
  const auto dash = text.find('-');
  if (dash == 0) node.fail(fmt::format("'{}' is negative; ranks count from 0", text));
  return node.blame([&] {
    const Index first = parse_integer(text.substr(0, dash));
    const Index last = dash == std::string::npos ? first : parse_integer(text.substr(dash + 1));
    if (first < 0 || last < first)
      throw InputError(
          fmt::format("the range '{}' runs backwards; put the lower rank first", text));
    return Range{first, last};
  });
}

}  // namespace

void check_version(const Node& document) {
  const Node* version = document.find("version");
  if (version != nullptr && version->integer(1) > 1) {
    version->fail(fmt::format("version {} is newer than this release reads (1); upgrade Restitch",
                              version->text()));
  }
}

std::vector<Rank> read_ranks(const Node& node, int gpus) {
  std::vector<Rank> ranks;
  std::vector<bool> listed(gpus);
  for (const Node& item : listed_values(node)) {
    const auto [first, last] = read_rank_range(item);
    if (last >= limits::ranks)
      item.fail(fmt::format("rank {} is beyond the limit of {} ranks", last, limits::ranks));
    if (last >= gpus) {
      item.fail(fmt::format(
          "rank {} is beyond the cluster's {} GPUs; raise cluster.nodes, or use ranks 0-{}", last,
          gpus, gpus - 1));
    }
    for (Index rank = first; rank <= last; ++rank) {
      if (listed[rank])
        item.fail(fmt::format("rank {} is listed twice; list each rank once", rank));
      listed[rank] = true;
      ranks.push_back(static_cast<Rank>(rank));
    }
  }
  if (ranks.empty()) node.fail("there is no rank; give one, or a range such as 0-7");
  return ranks;
}

std::vector<int> read_numbers(const Node& node, int max) {
  std::vector<int> numbers;
  for (const Node& item : listed_values(node)) {
    std::string text = item.text();
    if (const auto dash = text.find("\u2013"); dash != std::string::npos)
      text.replace(dash, 3, "-");
    const auto dash = text.find('-', 1);
    const auto end_at = [&](std::string part, Index min) {
      Node end = item;
      end.scalar = std::move(part);
      return static_cast<int>(end.integer(min, max));
    };
    const int first = end_at(text.substr(0, dash), 0);
    const int last = dash == std::string::npos ? first : end_at(text.substr(dash + 1), first);
    for (int number = first; number <= last; ++number) numbers.push_back(number);
    if (std::ssize(numbers) > max + 1) item.fail("a number is listed twice; list each once");
  }
  if (numbers.empty()) node.fail("there is no number; give one, or a range such as 0-3");
  return numbers;
}

Shape read_shape(const Node& node, Index min) {
  Shape shape;
  double product = 1;
  for (const Node& item : listed_values(node)) {
    if (item.text().size() == 3 && item.text().starts_with('0')) {
      node.fail(fmt::format(
          "'{}' looks like a group of thousands, but a comma separates sizes; write 8192 or 8_192",
          item.text()));
    }
    if (item.text().starts_with('-'))
      item.fail(fmt::format("the size {} is negative; it must be at least {}", item.text(), min));
    shape.push_back(item.integer(min));
    product *= static_cast<double>(std::max<Index>(shape.back(), 1));
  }
  if (shape.size() > limits::tensor_dims) {
    node.fail(fmt::format("{} dims are beyond the limit of {}; merge some", shape.size(),
                          limits::tensor_dims));
  }
  if (product > limits::total_bytes) {
    node.fail(fmt::format(
        "the shape is too large: {:.3g} elements overflow the limit of {:.3g}; use smaller sizes",
        product, static_cast<double>(limits::total_bytes)));
  }
  return shape;
}

std::vector<Placement> read_placements(const Node& node) {
  // YAML splits an unquoted `_StridedShard(0, split_factor=2)` at its comma; joining mends that.
  std::string text;
  for (const Node& item : node.kind == Node::Kind::list ? node.items() : std::span(&node, 1)) {
    text += (text.empty() ? "" : ", ") + item.text();
  }
  return node.blame([&] { return parse_placements(text); });
}

DType read_dtype(const Node& node) {
  const std::string& text = node.text();
  return node.blame([&] { return parse_dtype(text); });
}

}  // namespace restitch
