// A Hugging Face model under PyTorch 2.13's `fully_shard`: every parameter is Shard(0).

#include "restitch/model/framework.hpp"

namespace restitch::model {
namespace {

Mesh fsdp2_mesh(const Degrees& degrees, const std::vector<Rank>& ranks, Index stage) {
  Shape shape{degrees.gpus / degrees.dp_replicate};
  if (degrees.dp_replicate > 1) shape.insert(shape.begin(), degrees.dp_replicate);
  return consecutive_mesh(std::move(shape), ranks, stage);
}

LayoutPtr fsdp2_layout(const Dimensions& /*model*/, const Degrees& /*degrees*/, const Mesh& stage,
                       const Weight& weight, LayoutPool& pool) {
  Mesh mesh = stage;
  mesh.placements.resize(mesh.shape.size());
  if (!weight.shape.empty()) mesh.placements.back() = Placement::shard(0);
  return pool.on_mesh(weight.shape, mesh);
}

}  // namespace

const Framework& fsdp2() {
  static const Framework framework{
      .name = "fsdp2",
      .grid = {&Degrees::dp_replicate, &Degrees::cp},
      .other_keys = {"dp", "dp_shard"},
      .takes_any_model = true,
      .check = [](Rulebook&) {},
      .split_layers = even_layers,
      .stage_mesh = fsdp2_mesh,
      .layout = fsdp2_layout,
      .buffer = [](const Dimensions&, const Degrees&, const Weight& weight,
                   Index) { return weight.name; }};
  return framework;
}

}  // namespace restitch::model
