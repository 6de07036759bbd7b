// Layouts that were traced from running frameworks, element by element.

#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>

#include "restitch/base/files.hpp"
#include "tests/core/model_support.hpp"

namespace restitch::test {
namespace {

/// A buffer's elements by offset, each as its tensor's name and its position there.
struct TracedBuffer {
  Shape shape;
  std::string dtype;
  std::vector<std::pair<const std::string*, Index>> elements;

  bool operator==(const TracedBuffer&) const = default;
};
using TracedRank = std::map<std::string, TracedBuffer>;

const std::string* interned(const std::string& name) {
  static std::set<std::string> names;
  return &*names.insert(name).first;
}

/// Stores a box, whose dim d advances the buffer's offset by strides[d].
void store_box(TracedBuffer& buffer, const std::string& tensor, const Shape& shape,
               const Tile& tile) {
  buffer.elements.resize(volume(buffer.shape));
  const std::string* name = interned(tensor);
  const std::vector<Index> pitches = row_major_strides(shape);
  const auto fill = [&](const auto& self, std::size_t d, Index offset, Index position) -> void {
    if (d == shape.size()) {
      buffer.elements.at(offset) = {name, position};
      return;
    }
    for (Index i = 0; i < tile.box[d].size(); ++i) {
      self(self, d + 1, offset + i * tile.strides[d],
           position + (tile.box[d].begin + i) * pitches[d]);
    }
  };
  fill(fill, 0, tile.offset, 0);
}

/// Without the buffers that nothing fills.
TracedRank rank_of_file(const Json& file, const Json& rank) {
  TracedRank buffers;
  for (const Json& listed : rank["buffers"]) {
    if (listed["pieces"].empty()) continue;
    TracedBuffer& buffer = buffers[listed["name"]];
    buffer = {listed["shape"], listed["dtype"]};
    const std::vector<Index> pitches = row_major_strides(buffer.shape);
    for (const Json& piece : listed["pieces"]) {
      Tile tile{.strides = std::vector<Index>(piece["box"].size())};
      for (const Json& range : piece["box"]) tile.box.push_back({range[0], range[1]});
      for (std::size_t axis = 0; axis < pitches.size(); ++axis) {
        tile.offset += piece["offset"][axis].get<Index>() * pitches[axis];
        const Json dim = piece.contains("axes") ? piece["axes"][axis] : Json(axis);
        if (!dim.is_null()) tile.strides[dim] = pitches[axis];
      }
      const std::string name = piece["tensor"];
      store_box(buffer, name, file["tensors"][name]["shape"], tile);
    }
  }
  return buffers;
}

TracedRank rank_of_side(const SideLayout& side, Rank rank) {
  TracedRank buffers;
  for (const HeldTensor& tensor : side.tensors) {
    const Holding& holding = tensor.holding;
    for (const Shard* shard : holding.layout->shards_of(rank)) {
      for (const Tile& tile : shard->tiles) {
        TracedBuffer& buffer = buffers[holding.buffer_prefix + shard->buffer_suffix];
        buffer.shape = shard->buffer_shape;
        buffer.dtype = name_of(holding.dtype);
        store_box(buffer, tensor.name, holding.layout->shape(), tile);
      }
    }
  }
  return buffers;
}

/// Megatron was traced with its local layer spec. Transformer Engine's folds some norms into the
/// next linear layer, keeps norms in the model's dtype, and leaves MLA's down-projections whole.
TracedRank as_transformer_engine(const TracedRank& local, bool latent) {
  static const std::regex expert(R"(local_experts\.(\d+)\.(linear_fc\d)\.weight)");
  TracedRank buffers;
  for (auto [name, buffer] : local) {
    std::string own = std::regex_replace(name, expert, "$2.weight$1");
    if (name.ends_with("layernorm.weight")) buffer.dtype = "bfloat16";
    if (!local.contains(family::replaced(name, "pre_mlp_layernorm", "mlp.router"))) {
      own = family::replaced(own, "pre_mlp_layernorm.", "mlp.linear_fc1.layer_norm_");
    }
    if (latent) {
      own = family::replaced(own, "q_layernorm.", "linear_q_up_proj.layer_norm_");
      own = family::replaced(own, "kv_layernorm.", "linear_kv_up_proj.layer_norm_");
    } else {
      own = family::replaced(own, "input_layernorm.", "self_attention.linear_qkv.layer_norm_");
    }
    buffers[own] = std::move(buffer);
  }
  return buffers;
}

void expect_reproduced(const std::filesystem::path& path) {
  SCOPED_TRACE(path.filename().string());
  const Json file = Json::parse(read_text(path));
  const Json& origin = file["origin"];
  const std::string framework = origin["framework"];
  Json keys = origin["flags"];
  keys["framework"] = framework;
  if (framework == "torchtitan" || framework == "fsdp2") keys["dtype"] = "float32";
  const std::string side = keys.dump();
  const SideLayout ours = target_of(origin["config"].dump(), side.substr(1, side.size() - 2));
  for (const HeldTensor& tensor : ours.tensors) {
    ASSERT_TRUE(file["tensors"].contains(tensor.name)) << tensor.name;
    EXPECT_EQ(tensor.holding.layout->shape(), file["tensors"][tensor.name]["shape"].get<Shape>());
  }
  ASSERT_EQ(ours.ranks.size(), file["ranks"].size());
  for (const Json& rank : file["ranks"]) {
    TracedRank expected = rank_of_file(file, rank);
    TracedRank actual = rank_of_side(ours, rank["rank"]);
    if (framework == "megatron") {
      expected = as_transformer_engine(expected, origin["config"].contains("kv_lora_rank"));
      const auto cut_only_locally = [&](const auto& entry) {
        return keys.value("tp", 1) > 1 && entry.first.ends_with("_down_proj.weight");
      };
      EXPECT_EQ(std::erase_if(expected, cut_only_locally), std::erase_if(actual, cut_only_locally));
    }
    for (const auto& [name, buffer] : expected) {
      ASSERT_TRUE(actual.contains(name)) << "rank " << rank["rank"] << " lacks " << name;
      EXPECT_EQ(actual[name].shape, buffer.shape) << name;
      EXPECT_EQ(actual[name].dtype, buffer.dtype) << name;
      ASSERT_TRUE(actual[name] == buffer) << name << " on rank " << rank["rank"];
    }
    for (const auto& entry : actual) {
      ASSERT_TRUE(expected.contains(entry.first))
          << "rank " << rank["rank"] << " has " << entry.first;
    }
  }
}

class TracedLayouts : public testing::TestWithParam<std::pair<std::string, int>> {};

TEST_P(TracedLayouts, AreReproducedFromTheirOrigin) {
  const TempFolder folder;
  const std::string archive = source_path("tests/data/traced_layouts.tar.xz");
  ASSERT_EQ(execute({"tar", "-xf", archive, "-C", folder.path()}).status, 0);
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    if (!entry.path().filename().string().starts_with(GetParam().first)) continue;
    expect_reproduced(entry.path());
    ++files;
  }
  EXPECT_EQ(files, GetParam().second);
}

INSTANTIATE_TEST_SUITE_P(Frameworks, TracedLayouts,
                         testing::Values(std::pair("fsdp2", 6), std::pair("megatron", 13),
                                         std::pair("torchtitan", 19), std::pair("vllm", 51)),
                         [](const auto& point) { return point.param.first; });

}  // namespace
}  // namespace restitch::test
