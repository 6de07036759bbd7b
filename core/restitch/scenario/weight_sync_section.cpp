// Reads the `weight_sync` section, each of whose sides is a framework or a layout file.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "restitch/base/limits.hpp"
#include "restitch/framework/deployment.hpp"
#include "restitch/framework/sides.hpp"
#include "restitch/layout/layout_file.hpp"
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
  Node implied = count != nullptr ? *count : (listed != nullptr ? *listed : node.at("layout"));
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
  std::vector<std::string> keys{"layout", "gpus", "ranks", "pool", "memory", "reserved"};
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

/// Only its ranks; its tensors follow once both sides are known.
LayoutFile read_framework_side(const Node& node, Side side, Rank first_rank, int gpus) {
  std::vector<std::string> keys = framework::launch_keys();
  keys.insert(keys.begin(), {"framework", "layout", "gpus", "ranks", "pool", "memory", "reserved",
                             "dtype", "rules"});
  if (side == Side::target) keys.emplace_back("quantize");
  node.allow_keys(keys);
  framework::read_framework(node.at("framework"));
  if (node.find("gpus") == nullptr && node.find("ranks") == nullptr)
    node.fail("give `gpus`, or `ranks`");
  return {{read_seats(node, 1, first_rank, gpus)}};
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

ModelSummary summary_of_model(const framework::Placing& placing) {
  ModelSummary summary{placing.model, 0, std::ssize(placing.weights)};
  for (const auto& weight : placing.weights) summary.parameters += weight.second;
  return summary;
}

/// Lays out the sides that name a framework.
framework::Placing place_model(Node& section, const std::filesystem::path& folder,
                               std::array<LayoutFile, 2>& sides) {
  if (sides[0].files.empty() || sides[1].files.empty()) {
    const family::Checkpoint checkpoint = family::read_checkpoint(section, folder);
    return framework::place_frameworks(section, checkpoint, sides[0].side, sides[1].side);
  }
  for (const char* key : {"dtype", "lora", "mtp"}) {
    if (const Node* node = section.find(key))
      node->fail("layout files give every tensor and the dtype of every buffer; remove this key");
  }
  if (section.find("model") == nullptr && section.find("family") == nullptr) return {};
  return framework::Placing(family::list_model(family::read_checkpoint(section, folder)));
}

}  // namespace

Workload read_weight_sync_section(Node& section, const std::filesystem::path& folder,
                                  const Cluster& cluster) {
  section.allow_keys({"model", "family", "dtype", "colocated", "quantize", "only", "skip", "lora",
                      "mtp", "stack", "measured", "source", "target"});
  std::array<LayoutFile, 2> sides;  // a framework's has no files
  const Node* sharing = section.find("colocated");
  const bool colocated = sharing != nullptr && sharing->boolean();
  const int gpus = gpu_limit(cluster);
  Rank first_rank = 0;
  for (const Side side : {Side::source, Side::target}) {
    const Node& node = section.at(key_of_side(side));
    LayoutFile& own = sides[static_cast<int>(side)];
    first_rank = first_rank_of(node, cluster, first_rank, colocated && side == Side::target);
    own = node.kind == Node::Kind::map && node.find("layout") != nullptr
              ? read_file_side(section, side, folder, first_rank, gpus)
              : read_framework_side(node, side, first_rank, gpus);
    const auto [lowest, highest] = std::ranges::minmax(own.side.ranks);
    first_rank = colocated ? lowest : highest + 1;
  }
  const Side quantizer = read_quantizer(section);
  framework::Placing placing = place_model(section, folder, sides);
  const bool has_scales = std::ranges::any_of(
      sides[1].side.tensors, [](const HeldTensor& tensor) { return tensor.scaling.has_value(); });
  if (quantizer == Side::source && !has_scales && !placing.asks_for_format) {
    section.fail(
        "`quantize: source` has nothing to quantise; the target stores no FP8 with scales");
  }
  framework::select_tensors(section, sides[0].side, sides[1].side, placing);
  if (sides[1].files.empty())
    framework::unstack_made_weights(sides[0].side, sides[1].side, placing);

  Workload workload = section.blame([&] {
    Workload joined = join_sides(sides[0].side, sides[1].side, quantizer);
    if (!sides[0].files.empty() || !sides[1].files.empty()) check_against_files(joined, sides);
    return joined;
  });
  read_memories(section, workload);
  workload.model =
      placing.model.empty() ? summary_of_files(workload, section) : summary_of_model(placing);
  workload.notes.insert(workload.notes.begin(), placing.notes.begin(), placing.notes.end());
  return workload;
}

}  // namespace restitch
