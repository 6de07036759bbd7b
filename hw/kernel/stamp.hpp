#pragma once

#include "hw/kernel/walk.hpp"

// Every source element is a hash of its tensor's name, index and contributor. The values are small
// whole numbers times powers of two, chosen so that any partial result, in any order, is exact in
// the tensor's dtypes. What a target must hold has a closed form, which shares no step with the
// run.
namespace restitch::hw {

/// A NaN in every float dtype, and in the others a value that no stamp has.
inline constexpr int poison_byte = 0xff;

struct Pattern {
  enum class Kind : std::uint8_t {
    term,    // of the contributor; the value itself where there is one contributor
    result,  // all terms reduced and divided
    fill,    // every byte is `limit`
    // Of a tensor that is quantised: weight = code * scale.
    weight,
    code,
    scale,
  };

  Kind kind = Kind::term;
  ReduceOp op = ReduceOp::sum;
  DType source = DType::float32;  // in which a result is divided; or the dtype of the codes
  bool real = false;              // whether every dtype on the way is a float
  std::uint32_t tensor = 0;
  std::uint32_t limit = 1;  // whole numbers up to this one are exact in every dtype on the way
  std::uint32_t contributors = 1;
  std::uint32_t contributor = 0;
  std::uint32_t divisor = 1;
  std::uint32_t rows = 1;  // the matrix, and a block, where quantised
  std::uint32_t columns = 1;
  std::uint32_t block = 1;
  std::uint32_t block_columns = 1;
  bool exponents = false;  // whether scales are stored as such
};

/// A stream of random choices that depends only on a tensor and an index.
class Dice {
 public:
  RESTITCH_SHARED Dice(std::uint32_t tensor, std::int64_t index)
      : state_(stir(static_cast<Bits>(index) + (tensor + Bits{1}) * 0x9e3779b97f4a7c15U)) {}

  /// From 0 to `most`.
  RESTITCH_SHARED std::uint32_t up_to(std::uint32_t most) {
    const Bits choice = (state_ >> 32) * (most + Bits{1}) >> 32;
    state_ = stir(state_ + 1);
    return static_cast<std::uint32_t>(choice);
  }

 private:
  /// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
  RESTITCH_SHARED static Bits stir(Bits x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
  }

  Bits state_;
};

/// Floats also get a sign and an exponent, so that even 8 bits have many different stamps.
RESTITCH_SHARED double spread(std::int64_t whole, const Pattern& p, Dice& dice) {
  if (!p.real) return static_cast<double>(whole);
  const std::uint32_t choice = dice.up_to(7);
  return static_cast<double>(whole * (1 - 2 * static_cast<int>(choice & 1)) * (1 << (choice >> 1)));
}

/// The contributors take turns, in an order that starts elsewhere for each element.
RESTITCH_SHARED std::uint32_t turn_of(const Pattern& p, Dice& dice) {
  const std::uint32_t turn = p.contributor + dice.up_to(p.contributors - 1);
  return turn < p.contributors ? turn : turn - p.contributors;
}

/// The first `some` turns give one number and the rest another. The total is within the limit, so
/// with more contributors than that the rest give 0.
RESTITCH_SHARED double sum_stamp(const Pattern& p, Dice& dice) {
  const std::uint32_t n = p.contributors;
  const std::uint32_t turn = turn_of(p, dice);
  const std::uint32_t some = 1 + dice.up_to((n < p.limit ? n : p.limit) - 1);
  const std::uint32_t rest = dice.up_to(p.limit / n);
  const std::uint32_t first = dice.up_to((p.limit - (n - some) * rest) / some);
  if (p.kind == Pattern::Kind::term) return spread(turn < some ? first : rest, p, dice);
  return spread(some * first + (n - some) * rest, p, dice);
}

/// The first turn gives the extreme, and the others anything that does not beat it.
RESTITCH_SHARED double extreme_stamp(const Pattern& p, Dice& dice) {
  const std::uint32_t turn = turn_of(p, dice);
  const std::uint32_t extreme = dice.up_to(p.limit);
  if (p.kind == Pattern::Kind::result || turn == 0) return extreme;
  Dice own(turn, dice.up_to(~0U));
  return p.op == ReduceOp::max ? own.up_to(extreme) : extreme + own.up_to(p.limit - extreme);
}

/// The first turn gives any factor and the second 2. Of the others, floats give -1 and integers 1.
RESTITCH_SHARED double product_stamp(const Pattern& p, Dice& dice) {
  const std::uint32_t turn = turn_of(p, dice);
  const double second = p.limit > 1 ? 2 : 1;
  const double first = p.limit > 1 ? 1 + dice.up_to(p.limit / 2 - 1) : dice.up_to(1);
  const double other = p.real ? -1 : 1;
  if (p.kind == Pattern::Kind::result) return first * second * (p.contributors % 2 ? other : 1);
  return turn == 0 ? first : turn == 1 ? second : other;
}

RESTITCH_SHARED double scale_stamp(const Pattern& p, std::int64_t block) {
  return 1.0 / (2 << Dice(~p.tensor, block).up_to(7));
}

/// Each block starts with the largest code, so quantising must find exactly the stamped scale.
RESTITCH_SHARED double quantized_stamp(const Pattern& p, std::int64_t index, Dice& dice) {
  const std::int64_t line = index / p.columns;
  const auto column = static_cast<std::uint32_t>(index - line * p.columns);
  const auto row = static_cast<std::uint32_t>(line % p.rows);
  // Ranks may each scale their own part of a block that spans a whole dim.
  const bool first = row % (p.block < p.rows ? p.block : 2) == 0 &&
                     column % (p.block_columns < p.columns ? p.block_columns : 2) == 0;
  const double code = first ? largest_value(p.source) : spread(dice.up_to(p.limit), p, dice);
  if (p.kind == Pattern::Kind::code) return code;
  const std::int64_t band = line / p.rows * ((p.rows + p.block - 1) / p.block) + row / p.block;
  return code * scale_stamp(p, band * ((p.columns + p.block_columns - 1) / p.block_columns) +
                                   column / p.block_columns);
}

/// `index` counts the tensor's elements in row-major order, copy after copy.
RESTITCH_SHARED double stamp_value(const Pattern& p, std::int64_t index) {
  if (p.kind == Pattern::Kind::scale) {
    const double scale = scale_stamp(p, index);
    return p.exponents ? static_cast<double>(from_real(scale, DType::float32) >> 23) : scale;
  }
  Dice dice(p.tensor, index);
  if (p.kind >= Pattern::Kind::weight) return quantized_stamp(p, index, dice);
  if (p.contributors == 1) return spread(dice.up_to(p.limit), p, dice);
  if (p.op == ReduceOp::prod) return product_stamp(p, dice);
  if (p.op != ReduceOp::sum) return extreme_stamp(p, dice);
  const double sum = sum_stamp(p, dice);
  if (p.kind == Pattern::Kind::term || p.divisor == 1) return sum;
  // The one step that can round. It does so once, whatever the plan.
  const double mean = sum / p.divisor;
  return to_real(from_real(is_real(p.source) ? mean : static_cast<std::uint32_t>(mean), p.source),
                 p.source);
}

RESTITCH_SHARED Bits stamp_bits(const Pattern& p, DType dtype, std::int64_t index) {
  if (p.kind != Pattern::Kind::fill) return from_real(stamp_value(p, index), dtype);
  return Bits{0x0101010101010101U} * p.limit >> (64 - 8 * encoding_of(dtype).bytes);
}

/// Writes or checks the stamps of a strided box. The walk goes from indices to addresses.
struct Stamp {
  Walk walk;
  Pattern pattern;
  DType dtype = DType::float32;
  float tolerance = 0;  // relative
};

RESTITCH_SHARED std::uint32_t chunks_of(const Stamp& stamp) { return chunks_of(stamp.walk); }

RESTITCH_SHARED void write_stamp(const Pattern& pattern, DType dtype, Ends ends) {
  store_element(memory_at(ends.to), dtype, stamp_bits(pattern, dtype, ends.from));
}

RESTITCH_SHARED bool has_stamp(const Pattern& pattern, DType dtype, float tolerance, Ends ends) {
  const Bits found = load_element(memory_at(ends.to), dtype);
  const Bits wanted = stamp_bits(pattern, dtype, ends.from);
  if (found == wanted) return true;
  if (tolerance == 0) return false;
  const double error = to_real(found, dtype) - to_real(wanted, dtype);
  const double allowed = tolerance * to_real(wanted, dtype);
  return error * error <= allowed * allowed;
}

}  // namespace restitch::hw
