// Reads `quantization_config` as transformers, compressed-tensors and ModelOpt write it.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "restitch/base/text.hpp"
#include "restitch/document/values.hpp"
#include "restitch/family/format.hpp"
#include "restitch/family/modules.hpp"

namespace restitch::family {
namespace {

constexpr Index max_block_edge = Index{1} << 22;
constexpr Index usual_block_edge = 128;

/// Keys that are read below, or that change no tensor's name, shape or dtype.
constexpr std::array known_scheme_keys{"quant_method",
                                       "quant_algo",
                                       "moe_quant_algo",
                                       "fmt",
                                       "format",
                                       "weight_block_size",
                                       "scale_fmt",
                                       "activation_scheme",
                                       "activation_scale_ub",
                                       "config_groups",
                                       "quantized_layers",
                                       "group_size",
                                       "bits",
                                       "version",
                                       "zero_point",
                                       "sym",
                                       "desc_act",
                                       "ignore",
                                       "ignored_layers",
                                       "exclude_modules",
                                       "modules_to_not_convert",
                                       "sparsity_config",
                                       "transform_config",
                                       "producer",
                                       "kv_cache_scheme",
                                       "kv_cache_quant_algo",
                                       "quantization_status",
                                       "global_compression_ratio",
                                       "damp_percent",
                                       "true_sequential"};

const Node* set_key(const Node& map, std::string_view key) {
  const Node* node = map.find(key);
  return node != nullptr && node->kind != Node::Kind::null ? node : nullptr;
}

std::string word_at(const Node& map, std::string_view key) {
  const Node* node = set_key(map, key);
  return node != nullptr ? to_lower(node->text()) : "";
}

[[noreturn]] void unknown_format(const Node& where, const std::string& what) {
  const std::string cause = fmt::format("the quantisation format {} is not known", what);
  try {
    where.fail(cause);
  } catch (const InputError& error) {
    throw UnknownFormat(error.what(), cause);
  }
}

Index group_size(const Node& map, Index absent) {
  const Node* node = set_key(map, "group_size");
  if (node == nullptr) return absent;
  return node->text() == "-1" ? whole_dim : node->integer(1, max_block_edge);
}

Format block_format(const Node& size, const std::string& scales) {
  const Shape edges = read_shape(size, 1);
  if (edges.size() != 2 || std::ranges::max(edges) > max_block_edge) {
    size.fail("give the rows and columns of a block, such as [128, 128]");
  }
  return fp8_format(edges[0], edges[1], scales);
}

Format modelopt_format(const Node& map) {
  const std::string algorithm = word_at(map, "quant_algo");
  if (algorithm == "fp8") return fp8_format(whole_dim, whole_dim, "weight_scale");
  if (algorithm == "fp8_per_channel_per_token") return fp8_format(1, whole_dim, "weight_scale");
  if (algorithm == "fp8_pb_wo")
    return fp8_format(usual_block_edge, usual_block_edge, "weight_scale");
  if (algorithm == "mxfp8") return mxfp8_format("weight_scale");
  if (algorithm == "mxfp4") return mxfp4_format("weight");
  if (algorithm == "nvfp4" || algorithm == "w4a16_nvfp4") {
    return nvfp4_format(group_size(map, 16), "weight", "weight_scale_2");
  }
  unknown_format(map, fmt::format("'{}'", algorithm.empty() ? word_at(map, "quant_method")
                                                            : map.at("quant_algo").text()));
}

Format compressed_format(const Node& weights, DType wide) {
  const std::string type = word_at(weights, "type") + word_at(weights, "num_bits");
  const Index group = group_size(weights, whole_dim);
  std::string strategy = word_at(weights, "strategy");
  if (strategy.empty()) strategy = group != whole_dim ? "group" : "tensor";
  const bool reordered = word_at(weights, "actorder") == "group";
  if (type == "float8") {
    if (strategy == "tensor") return fp8_format(whole_dim, whole_dim, "weight_scale");
    if (strategy == "channel") return fp8_format(1, whole_dim, "weight_scale");
    if (strategy == "block") return block_format(weights.at("block_structure"), "weight_scale");
    if (group == 32) return mxfp8_format("weight_scale");
  }
  if (type == "float4" && group == 32) return mxfp4_format("weight_packed");
  if (type == "float4" && group == 16) {
    return nvfp4_format(group, "weight_packed", "weight_global_scale");
  }
  if (type == "int4" && strategy != "tensor" && !reordered) {
    return int4_format(group, word_at(weights, "symmetric") != "false", wide);
  }
  unknown_format(weights, fmt::format("'compressed-tensors' with {} weights by {}{}", type,
                                      strategy, reordered ? " in activation order" : ""));
}

/// The format of a method that has only one.
Format method_format(const Node& map) {
  const std::string method = word_at(map, "quant_method");
  const Node* block = set_key(map, "weight_block_size");
  if (method == "fp8") {
    Format format = block != nullptr ? block_format(*block, "weight_scale_inv")
                                     : fp8_format(whole_dim, whole_dim, "weight_scale");
    const std::string codes = word_at(map, "fmt");
    if (codes.ends_with("e5m2")) {
      format.parts[0].dtype = DType::float8_e5m2;
    } else if (!codes.empty() && !codes.ends_with("e4m3") && !codes.ends_with("e4m3fn")) {
      unknown_format(map, fmt::format("'fp8' with fmt '{}'", codes));
    }
    const bool mx = format.parts[1].rows == 1 && format.parts[1].columns == 32 &&
                    word_at(map, "scale_fmt") == "ue8m0";
    return mx ? mxfp8_format("weight_scale_inv") : format;
  }
  if (method == "mxfp8") {
    if (block != nullptr && read_shape(*block, 1) != Shape{1, 32}) {
      unknown_format(*block, "'mxfp8' with blocks other than [1, 32]");
    }
    return mxfp8_format("weight_scale_inv");
  }
  if (method == "fbgemm_fp8") return fp8_format(1, whole_dim, "weight_scale");
  if (method == "mxfp4") return mxfp4_format("weight");
  if (method == "awq" || method == "gptq") {
    const std::string version = word_at(map, "version");
    if (word_at(map, "bits") != "4" || word_at(map, "desc_act") == "true" ||
        (method == "awq" && !version.empty() && version != "gemm")) {
      unknown_format(map, fmt::format("'{}', but for 4 bits in plain order,", method));
    }
    return (method == "awq" ? awq_format : gptq_format)(group_size(map, usual_block_edge));
  }
  if (method.starts_with("modelopt") || (method.empty() && set_key(map, "quant_algo") != nullptr)) {
    return modelopt_format(map);
  }
  unknown_format(map, method.empty() ? "with no quant_method" : fmt::format("'{}'", method));
}

/// A format, and the modules that have it: those that it names, or every projection.
struct FormatGroup {
  Format format;
  ModuleSet named = {};
  bool projections = false;
  bool experts = false;
};

struct SchemeReader {
  const Node& map;
  std::vector<FormatGroup> groups = {};  // the first that applies wins
  ModuleSet excepted = {};

  FormatGroup& group_of(Format format) {
    const auto found = std::ranges::find(groups, format, &FormatGroup::format);
    return found != groups.end() ? *found : groups.emplace_back(FormatGroup{std::move(format)});
  }

  void read_compressed_groups(DType wide) {
    for (const char* key : {"sparsity_config", "transform_config"}) {
      const Node* node = set_key(map, key);
      if (node != nullptr && !node->children.empty() && word_at(*node, "format") != "dense") {
        unknown_format(*node, fmt::format("'compressed-tensors' with a {}", key));
      }
    }
    const Node* listed = set_key(map, "config_groups");
    if (listed == nullptr) unknown_format(map, "'compressed-tensors' with no config_groups");
    for (const Node& entry : listed->children) {
      const Node* weights = set_key(entry, "weights");
      if (weights == nullptr) continue;
      FormatGroup& group = group_of(compressed_format(*weights, wide));
      const Node* targets = set_key(entry, "targets");
      group.projections |= targets == nullptr;
      for (const Node& target : targets != nullptr ? targets->items() : std::span<const Node>()) {
        group.projections |= target.text() == "Linear";
        group.named.add(target.text(), target);
      }
    }
  }

  void read(const Node& config, const Model& model) {
    const std::string method = word_at(map, "quant_method");
    const Node* layers = set_key(map, "quantized_layers");
    if (layers != nullptr) {
      for (const Node& layer : layers->children) {
        group_of(modelopt_format(layer)).named.add(layer.key, layer);
      }
    }
    if (const std::string experts = word_at(config, "expert_dtype"); experts == "fp4") {
      group_of(mxfp4_format("weight")).experts = true;
    } else if (!experts.empty() && experts != "fp8") {
      unknown_format(config.at("expert_dtype"), fmt::format("'{}' of the experts", experts));
    }
    if (method == "compressed-tensors" || method == "compressed_tensors") {
      read_compressed_groups(size_of(model.dtype) > 1 ? model.dtype : DType::bfloat16);
    } else if (method == "mxfp4" && std::ranges::any_of(model.kinds, [](const Kind& kind) {
                 return kind.members[0].stacked;
               })) {
      group_of(mxfp4_blocks_format()).experts = true;  // as gpt-oss has it
    } else if (layers == nullptr || method == "fp8") {
      group_of(method_format(map)).projections = true;
    }
    for (const std::string_view key :
         {"modules_to_not_convert", "ignored_layers", "exclude_modules", "ignore"}) {
      const Node* names = set_key(map, key);
      // Where ModelOpt has requantised part of an FP8 model, `ignore` is what it left as it was.
      if (names == nullptr || (key == "ignore" && layers != nullptr && method == "fp8")) continue;
      for (const Node& name : names->items()) excepted.add(name.text(), name);
    }
  }

  /// `fused` is the name of the weight's parameter, by which engines' configs may go.
  [[nodiscard]] int group_for(const std::string& name, const std::string& fused,
                              const Form& form) const {
    if (!form.matrix || form.dtype || excepted.has(name) || excepted.has(fused)) return -1;
    auto found = std::ranges::find_if(groups, [&](const FormatGroup& group) {
      return group.named.has(name) || group.named.has(fused);
    });
    if (found == groups.end() && form.quantized) {
      found = std::ranges::find_if(groups, [&](const FormatGroup& group) {
        return group.projections || (group.experts && form.experts > 0);
      });
    }
    return found != groups.end() ? static_cast<int>(found - groups.begin()) : -1;
  }
};

std::vector<std::string> scheme_notes(const Node& map) {
  std::vector<std::string> notes;
  const auto is_static = [](const Node& group) {
    const Node* inputs = set_key(group, "input_activations");
    return inputs != nullptr && word_at(*inputs, "dynamic") != "true";
  };
  const Node* groups = set_key(map, "config_groups");
  if (word_at(map, "activation_scheme") == "static" || set_key(map, "kv_cache_scheme") != nullptr ||
      set_key(map, "kv_cache_quant_algo") != nullptr ||
      (groups != nullptr && std::ranges::any_of(groups->children, is_static))) {
    notes.emplace_back(
        "The scales of activations and of the KV cache come from calibration, and are not moved.");
  }
  if (word_at(map, "scale_fmt") == "ue8m0") {
    notes.emplace_back(
        "The config's scale_fmt ue8m0 asks for scales that are powers of two. Those of FP8 blocks "
        "are planned as float32, and are not rounded.");
  }
  for (const Node& entry : map.children) {
    if (entry.kind == Node::Kind::null || std::ranges::count(known_scheme_keys, entry.key) != 0) {
      continue;
    }
    notes.push_back(fmt::format("The key '{}' of quantization_config is not read.", entry.key));
  }
  return notes;
}

}  // namespace

Scheme read_scheme(const Node& config, const Model& model) {
  const Node* map = set_key(config, "quantization_config");
  if (map == nullptr) map = set_key(config, "compression_config");
  if (map == nullptr || (map->kind == Node::Kind::map && map->children.empty())) return {};
  SchemeReader reader{*map};
  reader.read(config, model);

  Scheme scheme{.notes = scheme_notes(*map)};
  bool by_expert = reader.excepted.names_single_experts();
  for (const FormatGroup& group : reader.groups) {
    scheme.formats.push_back(group.format);
    by_expert = by_expert || group.named.names_single_experts();
  }
  std::map<std::pair<int, int>, int> of_first_expert;
  for (const Weight& weight : model.weights) {
    int& group = of_first_expert[{weight.parameter, weight.member}];
    if (weight.expert <= 0 || by_expert) {
      group = reader.group_for(weight.name, model.parameters[weight.parameter].name,
                               model.form_of(weight));
    }
    scheme.format_of.push_back(group);
  }
  return scheme;
}

Format plain_fp8(const Node& config) {
  const Node* block = set_key(config, "weight_block_size");
  return block != nullptr ? block_format(*block, "weight_scale_inv")
                          : fp8_format(usual_block_edge, usual_block_edge, "weight_scale_inv");
}

}  // namespace restitch::family
