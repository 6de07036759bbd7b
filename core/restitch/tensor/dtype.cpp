#include "restitch/tensor/dtype.hpp"

#include <fmt/core.h>

#include <array>
#include <string>
#include <vector>

#include "restitch/base/error.hpp"
#include "restitch/base/text.hpp"

namespace restitch {
namespace {

struct DTypeFacts {
  int size;
  std::array<std::string_view, 5> names;  // PyTorch's first
};

constexpr std::array<DTypeFacts, 12> dtype_facts{{
    {8, {"float64", "fp64", "f64", "double"}},
    {4, {"float32", "fp32", "f32", "float"}},
    {2, {"float16", "fp16", "f16", "half"}},
    {2, {"bfloat16", "bf16"}},
    {1, {"float8_e4m3fn", "fp8", "fp8_e4m3", "float8_e4m3", "f8_e4m3"}},
    {1, {"float8_e5m2", "fp8_e5m2", "f8_e5m2"}},
    {8, {"int64", "i64", "long"}},
    {4, {"int32", "i32", "int"}},
    {2, {"int16", "i16", "short"}},
    {1, {"int8", "i8"}},
    {1, {"uint8", "u8"}},
    {1, {"bool"}},
}};

constexpr std::array<std::string_view, 5> reduce_op_names{"sum", "avg", "max", "min", "prod"};

}  // namespace

int size_of(DType dtype) { return dtype_facts[static_cast<int>(dtype)].size; }

bool is_floating(DType dtype) { return dtype <= DType::float8_e5m2; }

DType wire_dtype(DType source, DType target) {
  return size_of(source) < size_of(target) ? source : target;
}

std::string_view name_of(DType dtype) { return dtype_facts[static_cast<int>(dtype)].names[0]; }

std::string_view name_of(ReduceOp op) { return reduce_op_names[static_cast<int>(op)]; }

DType parse_dtype(std::string_view text) {
  std::string name = to_lower(trim(text));
  if (name.starts_with("torch.")) name.erase(0, 6);
  for (std::size_t i = 0; i < dtype_facts.size(); ++i) {
    for (const std::string_view alias : dtype_facts[i].names) {
      if (!alias.empty() && alias == name) return static_cast<DType>(i);
    }
  }
  std::vector<std::string> known;
  known.reserve(dtype_facts.size());
  for (const DTypeFacts& facts : dtype_facts) known.emplace_back(facts.names[0]);
  throw InputError(fmt::format("unknown dtype '{}'; {}", text, suggest(name, known)));
}

ReduceOp parse_reduce_op(std::string_view text) {
  std::string name = to_lower(trim(text));
  name.erase(0, name.starts_with("reduceop.") ? 9 : 0);
  if (name == "product") return ReduceOp::prod;
  for (std::size_t i = 0; i < reduce_op_names.size(); ++i) {
    if (name == reduce_op_names[i]) return static_cast<ReduceOp>(i);
  }
  const std::vector<std::string> known(reduce_op_names.begin(), reduce_op_names.end());
  throw InputError(fmt::format("unknown reduce op '{}'; {}", text, suggest(name, known)));
}

}  // namespace restitch
