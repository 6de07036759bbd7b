#pragma once

#include <string>
#include <vector>

#include "restitch/family/model.hpp"

namespace restitch::family {

/// StoredPart::rows or columns, where one element stands for the whole dim.
inline constexpr Index whole_dim = 0;

/// One of the tensors that a quantised matrix [out, in] is stored as.
struct StoredPart {
  std::string word;  // takes the place of "weight" in its name
  DType dtype = DType::uint8;
  Index rows = 1;  // of the matrix, that one element stands for
  Index columns = 1;
  bool squeezed = false;                // it has no dim where that is `whole_dim`
  std::optional<bool> transposed = {};  // it is [in, out]; by default, as the matrix is
  Index last_dim = 0;                   // a further dim of this size, which is never cut
  std::string parameter_word = {};      // where a framework's is another

  auto operator<=>(const StoredPart&) const = default;
};

/// How a quantised matrix is stored: its codes first, then its scales.
struct Format {
  std::string name;
  std::vector<StoredPart> parts;

  /// Only FP8 can be made from wider values. Any other format travels as bytes.
  [[nodiscard]] bool fp8() const { return is_floating(parts[0].dtype); }
  auto operator<=>(const Format&) const = default;
};

/// What a config's `quantization_config` says.
struct Scheme {
  std::vector<Format> formats;
  std::vector<int> format_of;  // by weight; -1 where it is not quantised
  std::vector<std::string> notes;
};

/// The config names a format that is not known here.
struct UnknownFormat : InputError {
  UnknownFormat(const std::string& message, std::string cause)
      : InputError(message), format(std::move(cause)) {}
  std::string format;  // the message without its place
};

/// With no formats where the config has none. Throws UnknownFormat, or InputError.
Scheme read_scheme(const Node& config, const Model& model);

/// What a scenario's FP8 dtype means where the config has no FP8 of its own.
Format plain_fp8(const Node& config);

/// The name of a part of the weight or parameter `name`.
std::string part_name(const std::string& name, const std::string& word);

// The formats, by their makers' names for the parts.
Format fp8_format(Index rows, Index columns, const std::string& scales);
Format mxfp8_format(const std::string& scales);
Format mxfp4_format(const std::string& codes);
Format mxfp4_blocks_format();
Format nvfp4_format(Index group, const std::string& codes, const std::string& global_scale);
Format int4_format(Index group, bool symmetric, DType scales);
Format awq_format(Index group);
Format gptq_format(Index group);

}  // namespace restitch::family
