// The files of a Hugging Face checkpoint: config.json, and the headers of safetensors files.

#include <fmt/format.h>

#include <array>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "restitch/base/files.hpp"
#include "restitch/family/config.hpp"
#include "restitch/tensor/dtype.hpp"

namespace restitch::family {
namespace {

constexpr std::uint64_t max_safetensors_header = 100'000'000;  // the format's own limit
constexpr int config_depth = 8;

/// The file opens with the header's length, as 8 little-endian bytes. The header is a JSON map from
/// each tensor's name to its dtype and shape.
std::string safetensors_header(const std::filesystem::path& path) {
  if (std::error_code failure; !std::filesystem::is_regular_file(path, failure))
    throw InputError("there is no such file");
  note_input(path);
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("the file cannot be opened");
  std::array<char, 8> prefix{};
  file.read(prefix.data(), prefix.size());
  std::uint64_t length = 0;
  for (std::size_t byte = 0; byte < prefix.size(); ++byte) {
    length |= std::uint64_t{static_cast<unsigned char>(prefix[byte])} << (8 * byte);
  }
  if (!file || length > max_safetensors_header) {
    throw InputError("this is not a safetensors file. If it is a Git LFS pointer, fetch the file");
  }
  std::string header(length, '\0');
  if (!file.read(header.data(), std::ssize(header))) {
    throw InputError(fmt::format("the file ends inside its header of {} bytes", length));
  }
  return header;
}

DType safetensors_dtype(const std::string& code, const std::string& tensor) {
  static const std::map<std::string, DType> dtypes{{"F64", DType::float64},
                                                   {"F32", DType::float32},
                                                   {"F16", DType::float16},
                                                   {"BF16", DType::bfloat16},
                                                   {"I64", DType::int64},
                                                   {"F8_E4M3", DType::float8_e4m3fn},
                                                   {"F8_E5M2", DType::float8_e5m2},
                                                   {"I32", DType::int32},
                                                   {"I16", DType::int16},
                                                   {"I8", DType::int8},
                                                   {"U8", DType::uint8},
                                                   {"BOOL", DType::boolean}};
  const auto found = dtypes.find(code);
  if (found == dtypes.end()) {
    throw InputError(fmt::format("tensor {} has the unsupported dtype {}", tensor, code));
  }
  return found->second;
}

/// Calls `read`, and names `path` in whatever goes wrong.
template <class Read>
void read_checkpoint_file(const std::filesystem::path& path, Read&& read) {
  try {
    std::forward<Read>(read)();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  } catch (const nlohmann::json::exception& error) {
    throw InputError(fmt::format("{}: malformed: {}", path.string(), error.what()));
  }
}

std::set<std::filesystem::path> checkpoint_files(const std::filesystem::path& path) {
  if (path.extension() == ".safetensors") return {path};
  std::set<std::filesystem::path> files;
  if (std::error_code failure; std::filesystem::is_directory(path, failure)) {
    const std::filesystem::path index = path / "model.safetensors.index.json";
    if (std::filesystem::exists(index, failure)) return checkpoint_files(index);
    for (const auto& entry : std::filesystem::directory_iterator(path, failure)) {
      if (entry.path().extension() == ".safetensors") files.insert(entry.path());
    }
    if (files.empty()) {
      throw InputError(
          fmt::format("{} has no config.json and no .safetensors file", path.string()));
    }
    return files;
  }
  const std::string text = read_text(path);
  read_checkpoint_file(path, [&] {
    const nlohmann::json index = nlohmann::json::parse(text);
    for (const nlohmann::json& file : index.at("weight_map")) {
      files.insert(path.parent_path() / file.get<std::string>());
    }
  });
  return files;
}

Node header_entry_node(const std::string& name, const nlohmann::json& entry) {
  Node shape{.kind = Node::Kind::list};
  for (const nlohmann::json& size : entry.at("shape").get_ref<const nlohmann::json::array_t&>()) {
    if (!size.is_number_unsigned()) {
      throw InputError(fmt::format("the shape of tensor {} is not of whole numbers", name));
    }
    shape.children.push_back(scalar_node(std::to_string(size.get<std::uint64_t>())));
  }
  const DType dtype = safetensors_dtype(entry.at("dtype").get<std::string>(), name);
  Node tensor{.kind = Node::Kind::map};
  tensor.set("name", scalar_node(name));
  tensor.set("shape", std::move(shape));
  tensor.set("dtype", scalar_node(std::string(name_of(dtype))));
  return tensor;
}

/// A value, down to `depth` levels of lists and maps.
Node config_value_node(const nlohmann::json& value, const std::string& path, const Node& parent,
                       int depth) {
  Node node{.path = path, .file = parent.file};
  if (value.is_null()) return node;
  if (value.is_primitive()) {
    node.kind = Node::Kind::scalar;
    node.scalar = value.is_string() ? value.get<std::string>() : value.dump();
    return node;
  }
  node.kind = value.is_array() ? Node::Kind::list : Node::Kind::map;
  if (depth == 0) return node;
  for (const auto& [key, child] : value.items()) {
    node.children.push_back(config_value_node(
        child, path.empty() ? key : fmt::format("{}.{}", path, key), node, depth - 1));
    if (value.is_object()) node.children.back().key = key;
  }
  return node;
}

/// Strict JSON is read as such, since keys that do not matter may not be valid YAML. The YAML
/// reader takes the rest, such as Python's `Infinity`, and says where a mistake is.
Node parse_config(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  const nlohmann::json json = nlohmann::json::parse(text, nullptr, false);
  if (!json.is_object()) return parse_document(text, path.string());
  const Node file{.file = std::make_shared<const std::string>(path.string())};
  return config_value_node(json, "", file, config_depth);
}

}  // namespace

Node read_config_file(const std::filesystem::path& path) {
  Node config = parse_config(path);
  const std::filesystem::path beside = path.parent_path() / "hf_quant_config.json";
  if (std::error_code failure; config.find("quantization_config") == nullptr &&
                               path.filename() == "config.json" &&
                               std::filesystem::exists(beside, failure)) {
    config.set("quantization_config", parse_config(beside).at("quantization"));
  }
  return config;
}

Node read_safetensors(const std::filesystem::path& path) {
  Node tensors{.kind = Node::Kind::list};
  for (const std::filesystem::path& file : checkpoint_files(path)) {
    read_checkpoint_file(file, [&] {
      const nlohmann::json header = nlohmann::json::parse(safetensors_header(file));
      for (const auto& [name, entry] : header.get_ref<const nlohmann::json::object_t&>()) {
        if (name != "__metadata__") tensors.children.push_back(header_entry_node(name, entry));
      }
    });
  }
  return tensors;
}

}  // namespace restitch::family
