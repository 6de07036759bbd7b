#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "restitch/family/family.hpp"

namespace restitch::family {

/// What the keys `model` and `family` of a `weight_sync` say.
struct Checkpoint {
  /// `name`, and either `tensors` or those keys of a config.json that bear on the weights, with
  /// `text_config` merged in. It names no file.
  Node config;
  std::optional<Family> family;  // none for a list of tensors
};

/// Also writes both keys out in place, so that the section names no file. Paths count from
/// `folder`. Throws InputError.
Checkpoint read_checkpoint(Node& section, const std::filesystem::path& folder);

/// The top-level keys of a config that some built-in family reads.
std::vector<std::string> config_keys();

// Where a config comes from.

std::vector<std::string> builtin_names();
/// By its name in any letter case, unquantised; or by its name on the hub, as it is published.
std::optional<Node> builtin_config(const std::string& name);
/// The snapshot of "owner/name" in this machine's Hugging Face cache.
std::optional<std::filesystem::path> cached_folder(const std::string& name);
/// With ModelOpt's hf_quant_config.json, if that lies beside it, as its `quantization_config`.
Node read_config_file(const std::filesystem::path& path);
/// The `tensors` of a .safetensors file, an index of such files, or a folder of them. Only headers
/// are read.
Node read_safetensors(const std::filesystem::path& path);

}  // namespace restitch::family
