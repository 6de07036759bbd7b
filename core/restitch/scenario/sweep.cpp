#include "restitch/scenario/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "restitch/base/limits.hpp"
#include "restitch/base/text.hpp"

namespace restitch {
namespace {

void check_sweep_axis(const Node& axis) {
  if (axis.items().empty()) axis.fail("there is no value to sweep; list at least one");
  const std::vector<std::string> keys = split(axis.key, ',');
  for (const std::string& key : keys) {
    if (std::ranges::count(key, '.') >= limits::nesting)
      axis.fail(fmt::format("nesting is beyond the limit of {} levels", limits::nesting));
  }
  if (keys.size() < 2) return;
  for (const Node& item : axis.items()) {
    if (item.kind == Node::Kind::list && item.children.size() == keys.size()) continue;
    item.fail(fmt::format("these {0} keys vary together; give a list of {0} values", keys.size()));
  }
}

}  // namespace

Sweep::Sweep(Node document) : base_(std::move(document)) {
  const Node* sweep = base_.find("sweep");
  if (sweep == nullptr) return;
  if (sweep->kind != Node::Kind::map) sweep->fail("expected {dotted.key: [values]}");
  for (const Node& axis : sweep->children) {
    check_sweep_axis(axis);
    size_ *= std::ssize(axis.children);
    if (size_ > limits::sweep_points) {
      sweep->fail(fmt::format("the sweep is beyond the limit of {} points; split it",
                              limits::sweep_points));
    }
    axes_.push_back(axis);
  }
  const Node first = values(0);
  for (const Node& value : first.children) {
    if (std::ranges::count(first.children, value.key, &Node::key) > 1)
      sweep->fail(fmt::format("'{}' is swept twice; keep one", value.key));
  }
  base_.erase("sweep");
}

Node Sweep::values(std::int64_t point) const {
  Node values{.kind = Node::Kind::map};
  std::int64_t stride = size_;
  for (const Node& axis : axes_) {
    stride /= std::ssize(axis.children);
    const Node& item = axis.children[point / stride % std::ssize(axis.children)];
    const std::vector<std::string> keys = split(axis.key, ',');
    if (keys.size() < 2) {
      values.children.emplace_back(item).key = axis.key;
      continue;
    }
    for (std::size_t k = 0; k < keys.size(); ++k)
      values.children.emplace_back(item.children[k]).key = keys[k];
  }
  return values;
}

Node Sweep::document(std::int64_t point) const {
  Node document = base_;
  for (const Node& value : values(point).children) document.set(value.key, value);
  return document;
}

}  // namespace restitch
