#include "hw/scale.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "restitch/base/limits.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/framework/shrink.hpp"
#include "restitch/layout/shrink_layouts.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch::hw {
namespace {

// Below these, alignment and the least chunk of `auto`, not the scenario, would decide what fits.
constexpr Index smallest_bucket = Index{4} << 10;
constexpr Index smallest_cap = Index{8} << 20;

Node number_node(Index value) { return scalar_node(std::to_string(value)); }

Index scaled_by(Index value, double factor) {
  return std::llround(static_cast<double>(value) * factor);
}

/// About `factor` of `size`, with the same remainder by `parts`, and no part emptied.
Index shrink_size(Index size, Index parts, double factor) {
  // Where there is room, each part also keeps its alignment.
  const Index unit = scaled_by(size, factor) >= 64 * parts ? 8 * parts : parts;
  const Index units = (scaled_by(size, factor) - size % unit + unit / 2) / unit;
  return std::min(size, std::max<Index>(units, 1) * unit + size % unit);
}

/// For each dim, a number of parts that both sides' cuts divide.
Shape cuts_of(const Tensor& tensor) {
  Shape common(tensor.shape().size(), 1);
  for (const Side side : {Side::source, Side::target}) {
    const Mesh& mesh = *tensor.on(side).layout->mesh();
    Shape parts(common.size(), 1);
    for (std::size_t axis = 0; axis < mesh.shape.size(); ++axis) {
      const Placement& placement = mesh.placements[axis];
      if (placement.kind != Placement::Kind::shard) continue;
      Index& cuts = parts[placement.dim];
      cuts = std::lcm(cuts * mesh.shape[axis], placement.split_factor * mesh.shape[axis]);
    }
    std::ranges::transform(common, parts, common.begin(), std::lcm<Index, Index>);
  }
  return common;
}

/// Shrinks the dims alike, and drops copies only where the dims can shrink no further.
void shrink_tensor(const Tensor& tensor, double factor, Node& node) {
  Shape shape = tensor.shape();
  if (volume(shape) == 0) return;
  const Shape cuts = cuts_of(tensor);
  std::vector<std::size_t> dims(shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  // The dims with least room go first, and the others make up for them.
  std::ranges::stable_sort(dims, {}, [&](std::size_t dim) { return shape[dim] / cuts[dim]; });
  for (std::size_t done = 0; done < dims.size(); ++done) {
    Index& size = shape[dims[done]];
    const double share = std::pow(factor, 1 / static_cast<double>(dims.size() - done));
    const Index smaller = shrink_size(size, cuts[dims[done]], share);
    factor *= static_cast<double>(size) / static_cast<double>(smaller);
    size = smaller;
  }
  Node list{.kind = Node::Kind::list};
  for (const Index size : shape) list.children.push_back(number_node(size));
  node.set("shape", std::move(list));
  if (factor > 0.5) return;
  node.set("count", number_node(std::max<Index>(scaled_by(tensor.count, factor), 1)));
}

void shrink_collective(const Collective& collective, double factor, Node& section) {
  if (collective.op == CollectiveOp::all_to_all_v) {
    Node counts = section.at("counts");
    for (Node& row : counts.children) {
      for (Node& count : row.children)
        count = number_node(shrink_size(count.integer(0), 1, factor));
    }
    section.set("counts", std::move(counts));
  } else if (collective.bytes > 0) {
    const Index element = size_of(collective.dtype);
    section.set("size", number_node(element * shrink_size(collective.bytes / element,
                                                          std::ssize(collective.ranks), factor)));
  }
}

Options scaled_options(Options options, double factor) {
  const auto in_proportion = [&](Index bytes, Index least) {
    return std::min(bytes, std::max(scaled_by(bytes, factor), least));
  };
  options.bucket = in_proportion(options.bucket, smallest_bucket);
  if (options.extra_memory)
    options.extra_memory = in_proportion(*options.extra_memory, smallest_cap);
  return options;
}

/// Whether the document has sizes to change: layout files and a program's own problem do not.
bool has_recipe(const Scenario& scenario) {
  if (scenario.document.kind == Node::Kind::null) return false;
  const Node* sync = scenario.document.find("weight_sync");
  return sync == nullptr || (sync->at("source").find("layout") == nullptr &&
                             sync->at("target").find("layout") == nullptr);
}

Scenario shrunk_explicitly(const Scenario& scenario, double factor) {
  Scenario small{scenario.name, scenario.cluster, shrink_layouts(scenario.workload, factor)};
  small.options = scaled_options(
      scenario.options, static_cast<double>(held_bytes(small.workload)) /
                            static_cast<double>(std::max<Index>(held_bytes(scenario.workload), 1)));
  return small;
}

}  // namespace

Scale parse_scale(std::string_view text, Index automatic) try {
  if (to_lower(text) == "auto") return automatic;
  if (!text.empty() && std::isalpha(static_cast<unsigned char>(text.back())) != 0) {
    if (const Index bytes = parse_bytes(text); bytes > 0) return bytes;
    throw InputError("the size is zero");
  }
  const std::size_t slash = text.find('/');
  double factor = parse_number(text.substr(0, slash));
  if (slash != std::string_view::npos) factor /= parse_number(text.substr(slash + 1));
  if (factor > 0 && factor <= 1) return factor;
  throw InputError("a factor must be above 0 and at most 1");
} catch (const InputError& error) {
  throw InputError(fmt::format(
      "--scale {}: {}; give the share of bytes to keep (0.001 or 1/64), a total size (256MiB) or "
      "auto",
      text, error.what()));
}

Index held_bytes(const Workload& workload) {
  Index total = 0;
  for (const Tensor& tensor : workload.tensors) {
    for (const Holding* side : {&tensor.source, &tensor.target}) {
      for (const Shard& shard : side->layout->shards()) {
        for (const Tile& tile : shard.tiles) {
          total += volume(tile.box) * size_of(side->dtype) * std::ssize(shard.ranks) * tensor.count;
        }
      }
    }
  }
  return total;
}

Scenario shrink_scenario(const Scenario& scenario, double factor) {
  const Workload& workload = scenario.workload;
  if (!has_recipe(scenario)) return shrunk_explicitly(scenario, factor);
  const char* name = workload.model        ? "weight_sync"
                     : workload.collective ? "collective"
                                           : "redistribute";
  Node section = scenario.document.at(name);
  if (workload.model) {
    framework::shrink_model(section, factor, [&](Node& own) {
      return read_weight_sync_section(own, {}, scenario.cluster);
    });
  } else if (workload.collective) {
    shrink_collective(*workload.collective, factor, section);
  } else {
    Node tensors = section.at("tensors");
    for (std::size_t i = 0; i < workload.tensors.size(); ++i) {
      shrink_tensor(workload.tensors[i], factor, tensors.children[i]);
    }
    section.set("tensors", std::move(tensors));
  }
  Node document = scenario.document;
  document.set(name, std::move(section));
  document.set("name", scalar_node(scenario.name));
  document.erase("expect");  // its bounds are for the full size

  const double reached = static_cast<double>(held_bytes(read_scenario(document, {}).workload)) /
                         static_cast<double>(std::max<Index>(held_bytes(workload), 1));
  const Options options = scaled_options(scenario.options, reached);
  document.set("options.bucket", number_node(options.bucket));
  if (options.extra_memory)
    document.set("options.extra_memory", number_node(*options.extra_memory));
  return read_scenario(std::move(document), {});
}

}  // namespace restitch::hw
