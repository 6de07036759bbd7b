#pragma once

#include <cstdint>
#include <cstring>

#include "restitch/tensor/dtype.hpp"

// Everything in hw/kernel is compiled for both the host and the GPU, so the host's tests cover it.
// Forced inlining lets a caller that passes a constant dtype get code for that dtype alone.
#ifdef __CUDACC__
#define RESTITCH_SHARED __host__ __device__ __forceinline__
#else
#define RESTITCH_SHARED [[gnu::always_inline]] inline
#endif
// An array stays in a GPU's registers only if every loop over it is unrolled.
#ifdef __CUDA_ARCH__
#define RESTITCH_UNROLL _Pragma("unroll")
#else
#define RESTITCH_UNROLL
#endif

namespace restitch::hw {

/// One element of any dtype, in the low bits.
using Bits = std::uint64_t;

struct Encoding {
  int bytes = 0;
  int exponent_bits = 0;  // 0 for integers
  int fraction_bits = 0;
};

RESTITCH_SHARED Encoding encoding_of(DType dtype) {
  switch (dtype) {
    case DType::float64:
      return {8, 11, 52};
    case DType::float32:
      return {4, 8, 23};
    case DType::float16:
      return {2, 5, 10};
    case DType::bfloat16:
      return {2, 8, 7};
    case DType::float8_e4m3fn:
      return {1, 4, 3};
    case DType::float8_e5m2:
      return {1, 5, 2};
    case DType::int64:
      return {8};
    case DType::int32:
      return {4};
    case DType::int16:
      return {2};
    default:
      return {1};
  }
}

RESTITCH_SHARED bool is_real(DType dtype) { return encoding_of(dtype).exponent_bits > 0; }

template <class To, class From>
RESTITCH_SHARED To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// The code, without sign, that a narrow float overflows to: infinity, or NaN where it has none.
RESTITCH_SHARED std::uint32_t overflow_code(DType dtype) {
  const Encoding e = encoding_of(dtype);
  return dtype == DType::float8_e4m3fn ? 0x7fU : ((1U << e.exponent_bits) - 1) << e.fraction_bits;
}

RESTITCH_SHARED float widen_float(std::uint32_t code, DType dtype) {
  if (dtype == DType::bfloat16) return same_bits<float>(code << 16);
  const Encoding e = encoding_of(dtype);
  const int width = e.exponent_bits + e.fraction_bits;
  const std::uint32_t sign = (code >> width) << 31;
  const std::uint32_t magnitude = code & ((1U << width) - 1);
  if (magnitude >= overflow_code(dtype)) {
    const bool infinite = magnitude == overflow_code(dtype) && dtype != DType::float8_e4m3fn;
    return same_bits<float>(sign | (infinite ? 0x7f800000U : 0x7fc00000U));
  }
  // Multiplying by the difference of the two biases gets subnormals right too.
  const std::uint32_t bias = (1U << (e.exponent_bits - 1)) - 1;
  return same_bits<float>(sign | magnitude << (23 - e.fraction_bits)) *
         same_bits<float>((254 - bias) << 23);
}

/// Rounds to nearest, ties to even.
RESTITCH_SHARED std::uint32_t narrow_float(float value, DType dtype) {
  const Encoding e = encoding_of(dtype);
  const int width = e.exponent_bits + e.fraction_bits;
  const int dropped = 23 - e.fraction_bits;
  const std::uint32_t rebias = 128 - (1U << (e.exponent_bits - 1));
  const std::uint32_t sign = (same_bits<std::uint32_t>(value) >> 31) << width;
  const std::uint32_t magnitude = same_bits<std::uint32_t>(value) & 0x7fffffffU;
  if (magnitude > 0x7f800000U) return sign | ((1U << width) - 1);
  if (rebias > 0 && magnitude < (rebias + 1) << 23) {
    // Adding a number whose last place is the smallest subnormal makes the hardware round.
    const std::uint32_t anchor = (rebias + 1 + dropped) << 23;
    const float sum = same_bits<float>(magnitude) + same_bits<float>(anchor);
    return sign | (same_bits<std::uint32_t>(sum) - anchor);
  }
  const std::uint32_t half = (1U << (dropped - 1)) - 1 + ((magnitude >> dropped) & 1);
  const std::uint32_t code = (magnitude - (rebias << 23) + half) >> dropped;
  return sign | (code < overflow_code(dtype) ? code : overflow_code(dtype));
}

RESTITCH_SHARED std::int64_t to_integer(Bits bits, DType dtype) {
  if (dtype == DType::uint8 || dtype == DType::boolean) return static_cast<std::int64_t>(bits);
  const int unused = 64 - 8 * encoding_of(dtype).bytes;
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

RESTITCH_SHARED Bits from_integer(std::int64_t value, DType dtype) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  return static_cast<Bits>(value) & ~Bits{0} >> (64 - 8 * encoding_of(dtype).bytes);
}

RESTITCH_SHARED double to_real(Bits bits, DType dtype) {
  if (dtype == DType::float64) return same_bits<double>(bits);
  if (dtype == DType::float32) return same_bits<float>(static_cast<std::uint32_t>(bits));
  if (is_real(dtype)) return widen_float(static_cast<std::uint32_t>(bits), dtype);
  return static_cast<double>(to_integer(bits, dtype));
}

/// An integer dtype truncates, and takes 0 for what no int64 can hold.
RESTITCH_SHARED Bits from_real(double value, DType dtype) {
  if (dtype == DType::float64) return same_bits<Bits>(value);
  if (dtype == DType::float32) return same_bits<std::uint32_t>(static_cast<float>(value));
  if (is_real(dtype)) return narrow_float(static_cast<float>(value), dtype);
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  const bool fits = value >= -0x1p63 && value < 0x1p63;
  return from_integer(fits ? static_cast<std::int64_t>(value) : 0, dtype);
}

RESTITCH_SHARED double largest_value(DType dtype) {
  if (dtype == DType::int8) return 127;
  return widen_float(overflow_code(dtype) - 1, dtype);
}

RESTITCH_SHARED Bits cast(Bits bits, DType from, DType to) {
  if (from == to) return bits;
  if (is_real(from) || is_real(to)) return from_real(to_real(bits, from), to);
  return from_integer(to_integer(bits, from), to);
}

/// `op` is never avg. Integers wrap.
RESTITCH_SHARED Bits reduce(Bits a, Bits b, ReduceOp op, DType dtype) {
  if (op == ReduceOp::max || op == ReduceOp::min) {
    const bool less = is_real(dtype) ? to_real(a, dtype) < to_real(b, dtype)
                                     : to_integer(a, dtype) < to_integer(b, dtype);
    return less == (op == ReduceOp::max) ? b : a;
  }
  if (!is_real(dtype)) {
    return from_integer(static_cast<std::int64_t>(op == ReduceOp::prod ? a * b : a + b), dtype);
  }
  const double x = to_real(a, dtype);
  const double y = to_real(b, dtype);
  return op == ReduceOp::prod ? from_real(x * y, dtype) : from_real(x + y, dtype);
}

/// Integers truncate, as in NCCL.
RESTITCH_SHARED Bits divide(Bits bits, int divisor, DType dtype) {
  if (is_real(dtype)) return from_real(to_real(bits, dtype) / static_cast<float>(divisor), dtype);
  return from_integer(to_integer(bits, dtype) / divisor, dtype);
}

/// What a GPU thread loads or stores in one instruction: up to 16 bytes, from the low end.
struct alignas(16) Packet {
  Bits low = 0;
  Bits high = 0;
};

RESTITCH_SHARED Bits element_of(Packet packet, int index, int bytes) {
  const int bit = 8 * bytes * index;
  return (bit < 64 ? packet.low : packet.high) >> (bit & 63) & ~Bits{0} >> (64 - 8 * bytes);
}

/// The element's place must hold zeros.
RESTITCH_SHARED void put_element(Packet& packet, int index, int bytes, Bits bits) {
  const int bit = 8 * bytes * index;
  packet.low |= bit < 64 ? bits << (bit & 63) : 0;
  packet.high |= bit < 64 ? 0 : bits << (bit & 63);
}

template <class Word>
RESTITCH_SHARED Word load_word(const char* at) {
#ifdef __CUDA_ARCH__
  return *reinterpret_cast<const Word*>(at);
#else
  Word word;
  memcpy(static_cast<void*>(&word), at, sizeof word);
  return word;
#endif
}

template <class Word>
RESTITCH_SHARED void store_word(char* at, Word word) {
#ifdef __CUDA_ARCH__
  *reinterpret_cast<Word*>(at) = word;
#else
  memcpy(at, &word, sizeof word);
#endif
}

/// `bytes` is a power of two up to 16, and `at` is a multiple of it.
RESTITCH_SHARED Packet load(const char* at, int bytes) {
  if (bytes == 16) return load_word<Packet>(at);
  if (bytes == 8) return {load_word<std::uint64_t>(at)};
  if (bytes == 4) return {load_word<std::uint32_t>(at)};
  if (bytes == 2) return {load_word<std::uint16_t>(at)};
  return {load_word<std::uint8_t>(at)};
}

RESTITCH_SHARED void store(char* at, int bytes, Packet packet) {
  if (bytes == 16) return store_word(at, packet);
  if (bytes == 8) return store_word(at, packet.low);
  if (bytes == 4) return store_word(at, static_cast<std::uint32_t>(packet.low));
  if (bytes == 2) return store_word(at, static_cast<std::uint16_t>(packet.low));
  store_word(at, static_cast<std::uint8_t>(packet.low));
}

RESTITCH_SHARED Bits load_element(const char* at, DType dtype) {
  return load(at, encoding_of(dtype).bytes).low;
}

RESTITCH_SHARED void store_element(char* at, DType dtype, Bits bits) {
  store(at, encoding_of(dtype).bytes, {bits});
}

}  // namespace restitch::hw
