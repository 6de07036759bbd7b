#include "restitch/family/format.hpp"

#include <fmt/format.h>

namespace restitch::family {
namespace {

constexpr Index mx_group = 32;

StoredPart transposed_part(const std::string& word, DType dtype, Index rows, Index columns) {
  return {.word = word, .dtype = dtype, .rows = rows, .columns = columns, .transposed = true};
}

}  // namespace

std::string part_name(const std::string& name, const std::string& word) {
  constexpr std::string_view weight = "weight";
  if (name.ends_with(weight)) return name.substr(0, name.size() - weight.size()) + word;
  return word.starts_with(weight) ? name + word.substr(weight.size()) : name + "_" + word;
}

Format fp8_format(Index rows, Index columns, const std::string& scales) {
  const bool by_tensor = rows == whole_dim;
  return {by_tensor              ? "FP8 by tensor"
          : columns == whole_dim ? "FP8 by channel"
                                 : fmt::format("FP8 in blocks of {}x{}", rows, columns),
          {{"weight", DType::float8_e4m3fn}, {scales, DType::float32, rows, columns, by_tensor}}};
}

Format mxfp8_format(const std::string& scales) {
  return {"MXFP8", {{"weight", DType::float8_e4m3fn}, {scales, DType::uint8, 1, mx_group}}};
}

Format mxfp4_format(const std::string& codes) {
  return {"MXFP4", {{codes, DType::uint8, 1, 2}, {"weight_scale", DType::uint8, 1, mx_group}}};
}

Format mxfp4_blocks_format() {
  return {"MXFP4",
          {{"blocks", DType::uint8, 1, mx_group, false, false, mx_group / 2, "weight"},
           {"scales", DType::uint8, 1, mx_group, false, false, 0, "weight_scale"}}};
}

Format nvfp4_format(Index group, const std::string& codes, const std::string& global_scale) {
  return {"NVFP4",
          {{codes, DType::uint8, 1, 2},
           {"weight_scale", DType::float8_e4m3fn, 1, group},
           {global_scale, DType::float32, whole_dim, whole_dim, true}}};
}

Format int4_format(Index group, bool symmetric, DType scales) {
  Format format{"INT4",
                {{"weight_packed", DType::int32, 1, 8}, {"weight_scale", scales, 1, group}}};
  if (!symmetric) format.parts.push_back({"weight_zero_point", DType::int32, 8, group});
  return format;
}

Format awq_format(Index group) {
  return {"AWQ INT4",
          {transposed_part("qweight", DType::int32, 8, 1),
           transposed_part("scales", DType::float16, 1, group),
           transposed_part("qzeros", DType::int32, 8, group)}};
}

Format gptq_format(Index group) {
  return {"GPTQ INT4",
          {transposed_part("qweight", DType::int32, 1, 8),
           transposed_part("scales", DType::float16, 1, group),
           transposed_part("qzeros", DType::int32, 8, group)}};
}

}  // namespace restitch::family
