// Reads the `weight_sync` section, each of whose sides is a framework or a layout file.

#include <fmt/format.h>

#include <array>

#include "restitch/base/limits.hpp"
#include "restitch/layout/layout_file.hpp"
#include "restitch/model/deployment.hpp"
#include "restitch/model/weight_sync.hpp"
#include "restitch/problem/problem.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch {
namespace {

const char* key_of_side(Side side) { return side == Side::source ? "source" : "target"; }

/// `quantize` may stand in the section or in its target.
Side read_quantizer(const Node& section) {
  const Node* outer = section.find("quantize");
  const Node* inner = section.at("target").find("quantize");
  const std::vector<std::string> sides{"source", "target"};
  if (outer != nullptr && inner != nullptr && outer->choice(sides) != inner->choice(sides))
    inner->fail("this contradicts weight_sync.quantize; keep one of the two");
  const Node* node = inner != nullptr ? inner : outer;
  return node != nullptr && node->choice(sides) == 0 ? Side::source : Side::target;
}

/// The ranks of a layout file of `size` ranks: those of one replica, or of several.
std::vector<Rank> read_seats(const Node& node, Index size, Rank first_rank, int gpus) {
  const Node* count = node.find("gpus");
  const Node* listed = node.find("ranks");
  const Index wanted = count != nullptr ? count->integer(1, limits::ranks) : size;
  Node implied = count != nullptr ? *count : node.at("layout");
  implied.scalar = fmt::format("{}-{}", first_rank, first_rank + wanted - 1);
  const Node& given = listed != nullptr ? *listed : implied;
  std::vector<Rank> ranks = read_ranks(given, gpus);
  if (count != nullptr && wanted != std::ssize(ranks)) {
    count->fail(fmt::format("{} differs from the {} ranks that are listed; give one of the two",
                            wanted, ranks.size()));
  }
  if (std::ssize(ranks) % size != 0) {
    given.fail(fmt::format("the layout has {} ranks, so {} GPUs are no whole number of replicas",
                           size, ranks.size()));
  }
  return ranks;
}

/// Rewrites the path, so that the section reads the same from any folder.
LayoutFile read_file_side(Node& section, Side side, const std::filesystem::path& folder,
                          Rank first_rank, int gpus) {
  const Node& node = section.at(key_of_side(side));
  std::vector<std::string> keys{"layout", "gpus", "ranks"};
  if (side == Side::target) keys.emplace_back("quantize");
  node.allow_keys(keys);
  Node name = node.at("layout");
  const std::filesystem::path path = folder / name.text();
  LayoutFile file = name.blame([&] { return load_layout(path); });
  file.side = seat(file.side, read_seats(node, std::ssize(file.files), first_rank, gpus));
  name.scalar = std::filesystem::weakly_canonical(std::filesystem::absolute(path)).string();
  section.set(fmt::format("{}.layout", key_of_side(side)), std::move(name));
  return file;
}

SideLayout read_framework_side(const Node& section, Side side, const model::Model& model,
                               Rank first_rank, int gpus) {
  const model::Deployment deployment =
      model::read_deployment(section, side, model, first_rank, gpus);
  const std::vector<model::Placed> placed = model::place_legally(model, deployment);
  SideLayout layout{deployment.ranks};
  for (std::size_t w = 0; w < placed.size(); ++w) {
    const std::string& name = model.weights[w].name;
    layout.tensors.push_back({name, placed[w].weight, placed[w].stage});
    if (!placed[w].scales.layout) continue;
    const Index block = model.dimensions.block;
    layout.tensors.back().scaling = Scaling{name + "_scale_inv", block, block};
    layout.tensors.push_back({name + "_scale_inv", placed[w].scales, placed[w].stage});
  }
  return layout;
}

/// The door's check, with a fault traced back to its file and to the rank's number there.
void check_against_files(const Workload& workload, const std::array<LayoutFile, 2>& sides) {
  try {
    check_layouts(workload);
  } catch (const LayoutError& error) {
    const LayoutFile& own = sides[static_cast<int>(error.side)];
    const LayoutFile& other = sides[1 - static_cast<int>(error.side)];
    const std::string against = error.side == Side::target && !other.files.empty() &&
                                        error.fault.find("source") != std::string::npos
                                    ? fmt::format(" ({})", other.files.front())
                                    : "";
    if (own.files.empty()) throw InputError(error.what() + against);
    const auto rank = (std::ranges::find(own.side.ranks, error.rank) - own.side.ranks.begin()) %
                      std::ssize(own.files);
    throw InputError(fmt::format("{}: rank {}, {}{}", own.files[rank], rank, error.fault, against));
  }
}

ModelSummary summary_of_files(const Workload& workload, const Node& section) {
  ModelSummary summary{std::filesystem::path(section.at("target").at("layout").text()).stem()};
  const std::string* last = nullptr;
  for (const Tensor& tensor : workload.tensors) {
    if (tensor.target.layout->cells().empty() || (last != nullptr && *last == tensor.name))
      continue;
    last = &tensor.name;
    summary.parameters += volume(tensor.shape());
    ++summary.tensors;
  }
  return summary;
}

}  // namespace

Workload read_weight_sync_section(Node& section, const std::filesystem::path& folder, int gpus) {
  const auto is_file = [&](Side side) {
    const Node* node = section.find(key_of_side(side));
    return node != nullptr && node->kind == Node::Kind::map && node->find("layout") != nullptr;
  };
  if (!is_file(Side::source) && !is_file(Side::target))
    return read_weight_sync(section, folder, gpus);

  section.allow_keys({"model", "dtype", "colocated", "quantize", "source", "target"});
  const bool only_files = is_file(Side::source) && is_file(Side::target);
  if (const Node* dtype = section.find("dtype"); dtype != nullptr && only_files)
    dtype->fail("layout files give the dtype of every buffer; remove this key");
  std::optional<model::Model> model;
  if (!only_files || section.find("model") != nullptr) {
    Node written_out = model::inline_model(section.at("model"), folder);
    model = model::read_model(written_out);
    section.set("model", std::move(written_out));
  }

  std::array<LayoutFile, 2> sides;  // a framework's has no files
  Rank first_rank = 0;
  for (const Side side : {Side::source, Side::target}) {
    LayoutFile& own = sides[static_cast<int>(side)];
    own = is_file(side) ? read_file_side(section, side, folder, first_rank, gpus)
                        : LayoutFile{read_framework_side(section, side, *model, first_rank, gpus)};
    const Node* colocated = section.find("colocated");
    const auto [lowest, highest] = std::ranges::minmax(own.side.ranks);
    first_rank = colocated != nullptr && colocated->boolean() ? lowest : highest + 1;
  }
  const Side quantizer = read_quantizer(section);
  Workload workload = section.blame([&] {
    Workload joined = join_sides(sides[0].side, sides[1].side, quantizer);
    check_against_files(joined, sides);
    return joined;
  });
  if (quantizer == Side::source && workload.quantizations.empty())
    section.fail(
        "`quantize: source` has nothing to quantise; the target stores no FP8 with scales");
  workload.model = model
                       ? ModelSummary{model->name, model->parameters(), std::ssize(model->weights)}
                       : summary_of_files(workload, section);
  return workload;
}

}  // namespace restitch
