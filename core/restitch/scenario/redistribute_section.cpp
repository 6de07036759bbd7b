#include <fmt/format.h>

#include <map>
#include <numeric>
#include <set>

#include "restitch/base/limits.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch {
namespace {

/// The `source` or `target` of a redistribution, which makes each distinct layout once.
class MeshSide {
 public:
  MeshSide(const Node& node, Side side, Rank first_rank, int gpus) : node_(node), side_(side) {
    node.allow_keys({"mesh", "ranks", "placements", "pool", "memory", "reserved"});
    const Node& mesh = node.at("mesh");
    shape_ = read_shape(mesh, 1);
    if (shape_.empty()) mesh.fail("a mesh needs at least one dim, such as [8]");
    const Index size = volume(shape_);
    if (size > limits::ranks)
      mesh.fail(fmt::format("{} ranks are beyond the limit of {}", size, limits::ranks));
    if (const Node* listed = node.find("ranks")) {
      ranks = read_ranks(*listed, gpus);
      if (std::ssize(ranks) != size) {
        listed->fail(fmt::format(
            "the mesh [{}] needs {} ranks but {} are listed; change one to match the other",
            fmt::join(shape_, ", "), size, ranks.size()));
      }
    } else {
      Node implied = scalar_node(fmt::format("{}-{}", first_rank, first_rank + size - 1));
      implied.path = mesh.path;
      implied.file = mesh.file;
      implied.line = mesh.line;
      ranks = read_ranks(implied, gpus);
    }
    if (const Node* placements = node.find("placements")) checked_placements(*placements);
  }

  /// `own` is the tensor's own placements, if it has any.
  LayoutPtr layout(const std::string& tensor, const Shape& shape, const Node* own) {
    const Node& where = own != nullptr ? *own : node_.at("placements");
    LayoutPtr& layout = layouts_[{shape, to_json_text(where)}];
    if (layout) return layout;
    Mesh mesh{shape_, ranks, checked_placements(where)};
    try {
      layout = mesh_layout(shape, std::move(mesh));
    } catch (const InputError& error) {
      where.fail(fmt::format("for tensor '{}': {}", tensor, error.what()));
    }
    return layout;
  }

  std::vector<Rank> ranks;

 private:
  std::vector<Placement> checked_placements(const Node& node) const {
    std::vector<Placement> placements = read_placements(node);
    for (const Placement& placement : placements) {
      if (side_ == Side::target && placement.kind == Placement::Kind::partial) {
        node.fail("a target cannot be Partial; use Replicate() or Shard(dim)");
      }
    }
    return placements;
  }

  const Node& node_;
  Side side_;
  Shape shape_;
  std::map<std::pair<Shape, std::string>, LayoutPtr> layouts_;
};

Tensor read_mesh_tensor(const Node& node, std::size_t index, MeshSide& source, MeshSide& target) {
  node.allow_keys({"name", "shape", "dtype", "count", "source_placements", "target_placements",
                   "target_dtype"});
  Tensor tensor;
  const Node* name = node.find("name");
  tensor.name = name != nullptr ? name->text() : fmt::format("tensor{}", index);
  if (const Node* count = node.find("count")) tensor.count = count->integer(1, limits::tensors);
  const Shape shape = read_shape(node.at("shape"), 0);
  const DType dtype = read_dtype(node.at("dtype"));
  const Node* target_dtype = node.find("target_dtype");
  tensor.source = {source.layout(tensor.name, shape, node.find("source_placements")), dtype,
                   tensor.name};
  tensor.target = {target.layout(tensor.name, shape, node.find("target_placements")),
                   target_dtype != nullptr ? read_dtype(*target_dtype) : dtype, tensor.name};
  return tensor;
}

}  // namespace

Workload read_redistribute(const Node& section, int gpus) {
  return read_redistribute(section, Cluster{.nodes = gpus, .gpus_per_node = 1});
}

Workload read_redistribute(const Node& section, const Cluster& cluster) {
  section.allow_keys({"source", "target", "tensors"});
  const auto side_from = [&](const Node& node, Side side, Rank otherwise) {
    return MeshSide(node, side, first_rank_of(node, cluster, otherwise), gpu_limit(cluster));
  };
  MeshSide source = side_from(section.at("source"), Side::source, 0);
  MeshSide target =
      side_from(section.at("target"), Side::target, std::ranges::max(source.ranks) + 1);

  Workload workload;
  read_memories(section, workload);
  std::set<Rank> ranks(source.ranks.begin(), source.ranks.end());
  ranks.insert(target.ranks.begin(), target.ranks.end());
  workload.ranks.assign(ranks.begin(), ranks.end());

  const Node& tensors = section.at("tensors");
  if (tensors.items().empty()) tensors.fail("there is no tensor; list at least one");
  std::set<std::string> names;
  Index copies = 0;
  for (const Node& node : tensors.items()) {
    const Tensor& tensor =
        workload.tensors.emplace_back(read_mesh_tensor(node, names.size(), source, target));
    if (!names.insert(tensor.name).second) {
      node.fail(fmt::format("two tensors are named '{}'; rename one, or use count", tensor.name));
    }
    copies += tensor.count;
    if (copies > limits::tensors)
      node.fail(fmt::format("the tensors are beyond the limit of {}", limits::tensors));
  }
  return workload;
}

}  // namespace restitch
