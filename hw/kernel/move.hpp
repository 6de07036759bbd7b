#pragma once

#include "hw/kernel/walk.hpp"

namespace restitch::hw {

/// What is done to each element.
struct Effect {
  enum class Kind : std::uint8_t { copy, reduce, divide, set };

  Kind kind = Kind::copy;  // a copy between two dtypes casts
  DType from = DType::uint8;
  DType to = DType::uint8;
  ReduceOp op = ReduceOp::sum;
  int operand = 0;  // the divisor, or the byte to set

  [[nodiscard]] RESTITCH_SHARED bool is_plain_copy() const {
    return kind == Kind::copy && from == to;
  }
};

/// Packs, unpacks, casts, reduces, divides or sets a strided box. An item of the walk is `width`
/// adjacent elements, aligned to their size at both ends.
struct Move {
  Walk walk;
  Effect effect;
  int width = 1;
  /// Not 0 in a transposition, where an item's elements are read from this many bytes apart.
  std::int64_t pitch = 0;
};

RESTITCH_SHARED std::uint32_t chunks_of(const Move& move) { return chunks_of(move.walk); }

/// The new value of an element that was `old`. Not for `set`.
RESTITCH_SHARED Bits apply(const Effect& effect, Bits given, Bits old) {
  if (effect.kind == Effect::Kind::divide) return divide(given, effect.operand, effect.to);
  const Bits value = cast(given, effect.from, effect.to);
  return effect.kind == Effect::Kind::reduce ? reduce(old, value, effect.op, effect.to) : value;
}

/// Calls `body.run(effect)`. For the effects that training spends its time on, the compiler sees
/// the effect as a constant and drops every branch on it.
template <class Body>
RESTITCH_SHARED void specialise(const Effect& e, const Body& body) {
  using Kind = Effect::Kind;
  constexpr DType f32 = DType::float32;
  constexpr DType bf16 = DType::bfloat16;
  constexpr DType f16 = DType::float16;
  constexpr DType fp8 = DType::float8_e4m3fn;
  if (e.kind == Kind::copy) {
    if (e.from == f32 && e.to == bf16) return body.run({Kind::copy, f32, bf16});
    if (e.from == bf16 && e.to == f32) return body.run({Kind::copy, bf16, f32});
    if (e.from == bf16 && e.to == bf16) return body.run({Kind::copy, bf16, bf16});
    if (e.from == fp8 && e.to == fp8) return body.run({Kind::copy, fp8, fp8});
  } else if (e.kind == Kind::reduce && e.op == ReduceOp::sum && e.from == e.to) {
    if (e.to == f32) return body.run({Kind::reduce, f32, f32});
    if (e.to == bf16) return body.run({Kind::reduce, bf16, bf16});
    if (e.to == f16) return body.run({Kind::reduce, f16, f16});
  }
  body.run(e);
}

/// One GPU thread's share of a chunk. Neighbouring threads take neighbouring items.
struct MoveThread {
  const Walk& walk;
  int width;
  std::int64_t pitch;
  std::uint32_t first;  // item
  std::uint32_t end;

  RESTITCH_SHARED void copy(int bytes) const {
    for (std::uint32_t item = first; item < end; item += loads_in_flight * chunk_threads) {
      Packet packets[loads_in_flight];
      Address to[loads_in_flight] = {};
      for (std::uint32_t i = 0; i < loads_in_flight; ++i) {
        if (item + i * chunk_threads >= end) continue;
        const Ends ends = walk.at(item + i * chunk_threads);
        packets[i] = load(memory_at(ends.from), bytes);
        to[i] = ends.to;
      }
      for (std::uint32_t i = 0; i < loads_in_flight; ++i) {
        if (item + i * chunk_threads < end) store(memory_at(to[i]), bytes, packets[i]);
      }
    }
  }

  RESTITCH_SHARED void set(int bytes, int byte) const {
    const Bits word = 0x0101010101010101U * static_cast<Bits>(byte);
    for (std::uint32_t item = first; item < end; item += chunk_threads) {
      store(memory_at(walk.at(item).to), bytes, {word, word});
    }
  }

  RESTITCH_SHARED void run(const Effect& effect) const {
    const int from_bytes = encoding_of(effect.from).bytes;
    const int to_bytes = encoding_of(effect.to).bytes;
    const int widest = 16 / (from_bytes > to_bytes ? from_bytes : to_bytes);
    for (std::uint32_t item = first; item < end; item += chunk_threads) {
      const Ends ends = walk.at(item);
      Packet given;
      if (pitch == 0) given = load(memory_at(ends.from), width * from_bytes);
      for (int i = 0; pitch != 0 && i < widest; ++i) {
        if (i >= width) continue;
        put_element(given, i, from_bytes,
                    load_element(memory_at(ends.from + i * pitch), effect.from));
      }
      Packet old;
      if (effect.kind == Effect::Kind::reduce) old = load(memory_at(ends.to), width * to_bytes);
      Packet result;
      for (int i = 0; i < widest && i < width; ++i) {
        put_element(result, i, to_bytes,
                    apply(effect, element_of(given, i, from_bytes), element_of(old, i, to_bytes)));
      }
      store(memory_at(ends.to), width * to_bytes, result);
    }
  }
};

RESTITCH_SHARED void move_chunk(const Move& move, std::uint32_t chunk, std::uint32_t thread) {
  const std::uint32_t begin = chunk * chunk_items;
  const std::uint32_t items = move.walk.items();
  const MoveThread share{move.walk, move.width, move.pitch, begin + thread,
                         items - begin < chunk_items ? items : begin + chunk_items};
  const int bytes = move.width * encoding_of(move.effect.to).bytes;
  if (move.effect.kind == Effect::Kind::set) return share.set(bytes, move.effect.operand);
  if (!move.effect.is_plain_copy() || move.pitch != 0) return specialise(move.effect, share);
  if (bytes == 16) return share.copy(16);
  share.copy(bytes);
}

}  // namespace restitch::hw
