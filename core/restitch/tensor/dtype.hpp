#pragma once

#include <cstdint>
#include <string_view>

namespace restitch {

enum class DType : std::uint8_t {
  float64,
  float32,
  float16,
  bfloat16,
  float8_e4m3fn,
  float8_e5m2,
  int64,
  int32,
  int16,
  int8,
  uint8,
  boolean,
};

enum class ReduceOp : std::uint8_t { sum, avg, max, min, prod };

int size_of(DType dtype);
bool is_floating(DType dtype);

/// The dtype that a finished value travels in: the narrower, or the target's where they tie.
DType wire_dtype(DType source, DType target);

// PyTorch's names. The parsers also take the usual short forms, and throw InputError.
std::string_view name_of(DType dtype);
std::string_view name_of(ReduceOp op);
DType parse_dtype(std::string_view text);
ReduceOp parse_reduce_op(std::string_view text);

}  // namespace restitch
