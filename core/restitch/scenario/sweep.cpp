#include "restitch/scenario/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "restitch/base/limits.hpp"

namespace restitch {

Sweep::Sweep(Node document) : base_(std::move(document)) {
  const Node* sweep = base_.find("sweep");
  if (sweep == nullptr) return;
  if (sweep->kind != Node::Kind::map) sweep->fail("expected {dotted.key: [values]}");
  for (const Node& axis : sweep->children) {
    if (axis.items().empty()) axis.fail("there is no value to sweep; list at least one");
    if (std::ranges::count(axis.key, '.') >= limits::nesting) {
      axis.fail(fmt::format("nesting is beyond the limit of {} levels", limits::nesting));
    }
    size_ *= std::ssize(axis.children);
    if (size_ > limits::sweep_points) {
      sweep->fail(fmt::format("the sweep is beyond the limit of {} points; split it",
                              limits::sweep_points));
    }
    axes_.push_back(axis);
  }
  base_.erase("sweep");
}

Node Sweep::values(std::int64_t point) const {
  Node values{.kind = Node::Kind::map, .children = std::vector<Node>(axes_.size())};
  for (std::size_t a = axes_.size(); a-- > 0; point /= std::ssize(axes_[a].children)) {
    values.children[a] = axes_[a].children[point % std::ssize(axes_[a].children)];
    values.children[a].key = axes_[a].key;
  }
  return values;
}

Node Sweep::document(std::int64_t point) const {
  Node document = base_;
  for (const Node& value : values(point).children) document.set(value.key, value);
  return document;
}

}  // namespace restitch
