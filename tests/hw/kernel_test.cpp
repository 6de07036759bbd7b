#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "hw/cpu/kernels.hpp"
#include "tests/hw/quantize_as_grid.hpp"

namespace restitch::hw {
namespace {

constexpr std::array narrow_floats{DType::float16, DType::bfloat16, DType::float8_e4m3fn,
                                   DType::float8_e5m2};

/// Does what a launch does, one block and one thread at a time.
void run_as_grid(const std::vector<Move>& moves) {
  const std::vector<std::uint32_t> firsts = first_chunks(moves);
  for (std::uint32_t block = 0; block < firsts.back(); ++block) {
    const std::uint32_t task = task_of_chunk(firsts.data(), moves.size(), block);
    for (std::uint32_t thread = 0; thread < chunk_threads; ++thread) {
      move_chunk(moves[task], block - firsts[task], thread);
    }
  }
}

/// Every pair of addresses in a box, in row-major order.
std::vector<Ends> naive_ends(Ends start, const std::vector<Axis>& axes) {
  std::vector<Ends> all{start};
  for (const Axis& axis : axes) {
    std::vector<Ends> finer;
    for (const Ends base : all) {
      for (Index i = 0; i < axis.extent; ++i) {
        finer.push_back({base.from + i * axis.step.from, base.to + i * axis.step.to});
      }
    }
    all = std::move(finer);
  }
  return all;
}

TEST(Numbers, NarrowFloatsDecodeAsTheirDefinitionSays) {
  for (const DType dtype : narrow_floats) {
    const Encoding e = encoding_of(dtype);
    const int bias = (1 << (e.exponent_bits - 1)) - 1;
    const Bits sign = Bits{1} << (8 * e.bytes - 1);
    for (Bits code = 0; code < overflow_code(dtype); ++code) {
      const int exponent = static_cast<int>(code >> e.fraction_bits);
      const Bits digits =
          code % (1U << e.fraction_bits) + (exponent > 0 ? 1U << e.fraction_bits : 0);
      const double value =
          std::ldexp(static_cast<double>(digits), std::max(exponent, 1) - bias - e.fraction_bits);
      ASSERT_EQ(to_real(code, dtype), value) << name_of(dtype) << code;
      ASSERT_EQ(to_real(code | sign, dtype), -value);
    }
    EXPECT_TRUE(std::isnan(to_real(2 * sign - 1, dtype))) << "the poison";
  }
  EXPECT_EQ(largest_value(DType::float8_e4m3fn), 448);
  EXPECT_EQ(largest_value(DType::float8_e5m2), 57344);
  EXPECT_EQ(largest_value(DType::float16), 65504);
}

TEST(Numbers, NarrowFloatsRoundToNearestEven) {
  for (const DType dtype : narrow_floats) {
    for (Bits code = 0; code + 1 < overflow_code(dtype); ++code) {
      const auto tie = static_cast<float>((to_real(code, dtype) + to_real(code + 1, dtype)) / 2);
      ASSERT_EQ(from_real(to_real(code, dtype), dtype), code);
      ASSERT_EQ(from_real(tie, dtype), code + code % 2) << name_of(dtype) << code;
      ASSERT_EQ(from_real(std::nextafter(tie, 0.0F), dtype), code);
      ASSERT_EQ(from_real(std::nextafter(tie, INFINITY), dtype), code + 1);
    }
  }
  EXPECT_EQ(from_real(-1e6, DType::float16), 0xfc00U);
  EXPECT_EQ(from_real(1000, DType::float8_e4m3fn), 0x7fU);
}

TEST(Numbers, IntegersKeepEveryBitAndTheirSign) {
  EXPECT_EQ(cast(0xfe, DType::int8, DType::int32), 0xfffffffeU);
  EXPECT_EQ(cast(0xfe, DType::uint8, DType::int32), 0xfeU);
  EXPECT_EQ(cast(0x100, DType::int16, DType::boolean), 1U);
  EXPECT_EQ(reduce((Bits{1} << 60) + 1, 2, ReduceOp::sum, DType::int64), (Bits{1} << 60) + 3);
  EXPECT_EQ(reduce(0xfe, 3, ReduceOp::max, DType::int8), 3U);
  EXPECT_EQ(reduce(0xfe, 3, ReduceOp::prod, DType::int8), 0xfaU);
  EXPECT_EQ(divide(0xf9, 2, DType::int8), 0xfdU);  // -7 / 2 = -3
}

TEST(Walks, JoinWhatIsContiguousAndSplitWhatIsTooLarge) {
  const std::vector<Walk> joined = make_walks({}, {{3, {40, 40}}, {1, {7, 9}}, {10, {4, 4}}});
  ASSERT_EQ(joined.size(), 1U);
  EXPECT_EQ(joined[0].extent[0], 30U);

  constexpr Index huge = 5'000'000'001;
  Index next = 0;
  for (const Walk& walk : make_walks({}, {{huge, {1, 2}}})) {
    EXPECT_LE(walk.items(), Walk::max_items);
    EXPECT_EQ(walk.start.from, next);
    next += walk.items();
    EXPECT_EQ(walk.at(walk.items() - 1).to, 2 * (next - 1));
  }
  EXPECT_EQ(next, huge);
}

TEST(Moves, AlignedRowsMoveSixteenBytesAtATime) {
  const Effect copy{.from = DType::bfloat16, .to = DType::bfloat16};
  Kernel kernel;
  kernel.add(copy, {0, 4096}, {{4, {256, 128}}, {64, {2, 2}}});
  ASSERT_EQ(kernel.moves.size(), 1U);
  EXPECT_EQ(kernel.moves[0].width, 8);

  // Five elements up to the boundary, 124 vectors, and four more.
  kernel = {};
  kernel.add(copy, {6, 4102}, {{1001, {2, 2}}});
  ASSERT_EQ(kernel.moves.size(), 3U);
  EXPECT_EQ(kernel.moves[1].width, 8);
  EXPECT_EQ(kernel.moves[1].walk.items(), 124U);
}

/// A box of up to seven dims with gaps between its rows, laid out differently at each end.
std::vector<Axis> random_axes(std::mt19937& random, Ends element) {
  const std::array<Index, 6> row_lengths{1, 3, 16, 64, 601, 5000};
  const std::array<Index, 4> gaps{0, 0, 1, 16};
  std::vector<Axis> axes;
  Ends step = element;
  Index elements = 1;
  for (Index dims = 1 + random() % 7; dims > 0 && elements < 2500; --dims) {
    const Index extent = axes.empty() ? row_lengths[random() % 6] : 1 + Index(random() % 3);
    axes.insert(axes.begin(), {extent, step});
    step = {step.from * extent + gaps[random() % 4] * element.from,
            step.to * extent + gaps[random() % 4] * element.to};
    elements *= extent;
  }
  return axes;
}

TEST(Moves, TheGridAndTheHostAgreeWithOneElementAtATime) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 400; ++trial) {
    const auto any_dtype = [&] { return static_cast<DType>(random() % (trial % 2 ? 12 : 4)); };
    Effect effect{static_cast<Effect::Kind>(random() % 3), any_dtype(), any_dtype(),
                  trial % 3 ? ReduceOp::sum : ReduceOp::max, 3};
    if (effect.kind != Effect::Kind::copy || trial % 5 < 2) effect.to = effect.from;
    const Ends element{size_of(effect.from), size_of(effect.to)};
    const std::vector<Axis> axes = random_axes(random, element);
    const Index shift = random() % 3;
    const Address half = (naive_ends({}, axes).back().from + 64) / 16 * 16;
    const Ends start{shift * element.from, half + (shift + trial % 7 / 6) * element.to};
    const std::vector<Ends> all = naive_ends(start, axes);

    std::vector<char> wanted(all.back().to + 32);
    for (const Ends ends : all) {
      store_element(&wanted[ends.from], effect.from, from_real(random() % 15, effect.from));
      store_element(&wanted[ends.to], effect.to, from_real(random() % 15, effect.to));
    }
    std::vector<char> grid = wanted;
    std::vector<char> host = wanted;
    for (const Ends ends : all) {
      store_element(&wanted[ends.to], effect.to,
                    apply(effect, load_element(&wanted[ends.from], effect.from),
                          load_element(&wanted[ends.to], effect.to)));
    }
    const auto kernel_on = [&](std::vector<char>& memory) {
      Kernel kernel;
      kernel.add(effect, {address_of(&memory[start.from]), address_of(&memory[start.to])}, axes);
      return kernel;
    };
    const Kernel kernel = kernel_on(grid);
    run_as_grid(kernel.moves);
    run_on_host(kernel_on(host));
    ASSERT_TRUE(grid == wanted) << "trial " << trial;
    ASSERT_TRUE(host == wanted) << "trial " << trial;
    // A GPU faults where the host would only be slow.
    for (const Move& move : kernel.moves) {
      for (std::uint32_t item = 0; item < move.walk.items(); ++item) {
        const Index loaded = move.pitch == 0 ? move.width : 1;
        ASSERT_EQ(move.walk.at(item).from % (loaded * element.from), 0) << "trial " << trial;
        ASSERT_EQ(move.walk.at(item).to % (move.width * element.to), 0) << "trial " << trial;
      }
    }
  }
}

TEST(Moves, ATranspositionStoresWideItemsWhereTheyAreAligned) {
  // Of the matrix that is written: rows, columns, the step between the elements read, the width.
  const std::array<std::array<Index, 4>, 5> cases{
      {{192, 64, 1, 8}, {37, 24, 1, 8}, {128, 40, 2, 8}, {5, 6, 1, 2}, {64, 7, 1, 1}}};
  for (const auto& [rows, columns, apart, width] : cases) {
    for (const DType from : {DType::bfloat16, DType::float32}) {
      const Index bytes = size_of(from);
      const std::vector<Axis> axes{{3, {apart * rows * columns * bytes, rows * columns * 2}},
                                   {rows, {apart * bytes, columns * 2}},
                                   {columns, {apart * rows * bytes, 2}}};
      std::vector<char> source(3 * axes[0].step.from);
      std::vector<char> wanted(3 * axes[0].step.to);
      std::mt19937 random(3);
      for (const Ends ends : naive_ends({}, axes)) {
        const double value = random() % 256;
        store_element(&source[ends.from], from, from_real(value, from));
        store_element(&wanted[ends.to], DType::bfloat16, from_real(value, DType::bfloat16));
      }
      for (const bool on_host : {true, false}) {
        std::vector<char> found(wanted.size());
        Kernel kernel;
        kernel.add({.from = from, .to = DType::bfloat16},
                   {address_of(source.data()), address_of(found.data())}, axes);
        on_host ? run_on_host(kernel) : run_as_grid(kernel.moves);
        EXPECT_TRUE(found == wanted) << rows << " x " << columns;
        EXPECT_EQ(kernel.moves[0].width, std::min(width, 16 / bytes)) << rows << " x " << columns;
      }
    }
  }
}

TEST(Moves, SetTouchesExactlyItsBytes) {
  Kernel kernel;
  std::vector<char> arena(70'016);
  kernel.add_set({address_of(&arena[3]), address_of(&arena[70'001])}, 0xab);
  std::vector<char> wanted = arena;
  std::fill(wanted.begin() + 3, wanted.begin() + 70'001, '\xab');
  run_as_grid(kernel.moves);
  EXPECT_TRUE(arena == wanted);
}

TEST(Quantizing, ScalesEachBlockByItsLargestMagnitude) {
  // A 3 x 3 matrix in blocks of 2, then its codes and its 2 x 2 scales.
  struct {
    std::array<float, 9> values{1, 2, 0, -896, 32, 0, 7, -3.5F, 112};
    std::array<std::uint8_t, 12> codes{};
    std::array<float, 4> scales{};
  } host;
  const auto task_on = [](auto& memory) {
    return Quantize{{address_of(&memory.values), 12, 4, DType::float32},
                    {address_of(&memory.codes), 3, 1, DType::float8_e4m3fn},
                    {address_of(&memory.scales), 8, 4, DType::float32},
                    3,
                    3,
                    2};
  };
  run_on_host({.quantizes = {task_on(host)}});
  EXPECT_EQ(host.scales, (std::array<float, 4>{2, 1, 1.0F / 64, 0.25F}));
  const std::array<double, 9> codes{0.5, 1, 0, -448, 16, 0, 448, -224, 448};
  for (int i = 0; i < 9; ++i) EXPECT_EQ(to_real(host.codes[i], DType::float8_e4m3fn), codes[i]);
}

/// A matrix, in parts that lie one below another, with its codes and scales.
struct QuantizedMatrix {
  std::uint32_t rows, columns, block, block_columns;
  std::uint32_t parts = 1;
  DType dtype = DType::bfloat16;
  std::uint32_t width = 8;  // that its tasks must get
};

TEST(Quantizing, TheGridAndTheHostAgreeWithOneElementAtATime) {
  constexpr DType fp8 = DType::float8_e4m3fn;
  const std::vector<QuantizedMatrix> matrices{{300, 200, 128, 128},
                                              {67, 96, 1, 32},
                                              {9, 1001, 1, 1001, 1, DType::bfloat16, 1},
                                              {128, 264, 128, 128, 2, DType::float32, 4},
                                              {6, 20, 4, 8, 1, DType::float16, 4},
                                              {600, 512, 600, 512},
                                              {600, 1024, 600, 512, 3}};
  std::mt19937 random(5);
  for (const QuantizedMatrix& m : matrices) {
    SCOPED_TRACE(testing::Message() << m.rows << " x " << m.columns);
    const Index bytes = size_of(m.dtype);
    const Index across = (m.columns + m.block_columns - 1) / m.block_columns;
    const auto block_of = [&](Index i) {
      return i / m.columns / m.block * across + i % m.columns / m.block_columns;
    };
    std::vector<char> codes(Index{m.rows} * m.columns);
    std::vector<char> values(codes.size() * bytes);
    std::vector<float> scales(block_of(std::ssize(codes) - 1) + 1);
    const auto value = [&](Index i) {
      return static_cast<float>(to_real(load_element(&values[i * bytes], m.dtype), m.dtype));
    };
    for (Index i = 0; i < std::ssize(codes); ++i) {
      const double drawn = std::student_t_distribution(4.0)(random);
      store_element(&values[i * bytes], m.dtype, from_real(drawn, m.dtype));
      scales[block_of(i)] = std::max(scales[block_of(i)], std::abs(value(i)) / 448);
    }
    for (Index i = 0; i < std::ssize(codes); ++i) {
      store_element(&codes[i], fp8, from_real(value(i) / scales[block_of(i)], fp8));
    }

    for (const bool on_host : {true, false}) {
      std::vector<char> found_codes(codes.size());
      std::vector<float> found_scales(scales.size());
      Kernel kernel;
      for (std::uint32_t part = 0; part < m.parts; ++part) {
        const Index first = Index{part} * (m.rows / m.parts) * m.columns;
        kernel.add({{address_of(&values[first * bytes]), m.columns * bytes, bytes, m.dtype},
                    {address_of(&found_codes[first]), m.columns, 1, fp8},
                    {address_of(found_scales.data()), 4 * across, 4},
                    m.rows / m.parts,
                    m.columns,
                    m.block,
                    part,
                    m.parts,
                    m.block_columns});
      }
      EXPECT_EQ(kernel.quantizes[0].width, m.width);
      EXPECT_EQ(kernel.quantizes[0].spans_chunks(), m.block == 600);
      const std::vector<std::uint32_t> firsts = first_chunks(kernel.quantizes);
      std::vector<float> maxima(firsts.back());
      on_host
          ? run_on_host(kernel)
          : test::quantize_as_grid(kernel.quantizes.data(), firsts.data(), m.parts, maxima.data());
      EXPECT_TRUE(found_codes == codes) << on_host;
      EXPECT_EQ(found_scales, scales) << on_host;
    }
  }
}

TEST(Stamping, TermsReduceExactlyInAnyOrder) {
  const std::array<std::pair<DType, std::uint32_t>, 6> limits{{{DType::float32, 1U << 24},
                                                               {DType::bfloat16, 256},
                                                               {DType::float8_e4m3fn, 16},
                                                               {DType::float8_e5m2, 8},
                                                               {DType::int8, 127},
                                                               {DType::boolean, 1}}};
  std::mt19937 random(11);
  for (const auto& [dtype, limit] : limits) {
    for (const ReduceOp op : {ReduceOp::sum, ReduceOp::max, ReduceOp::min, ReduceOp::prod}) {
      for (const std::uint32_t contributors : {2, 3, 17, 300}) {
        Pattern p{.op = op, .source = dtype, .real = is_real(dtype), .limit = limit};
        p.contributors = contributors;
        std::set<double> results;
        for (Index index = 0; index < 24; ++index) {
          std::vector<Bits> terms;
          p.kind = Pattern::Kind::term;
          for (p.contributor = 0; p.contributor < contributors; ++p.contributor) {
            terms.push_back(from_real(stamp_value(p, index), dtype));
            ASSERT_EQ(to_real(terms.back(), dtype), stamp_value(p, index));
          }
          for (; terms.size() > 1; terms.pop_back()) {
            Bits& other = terms[random() % (terms.size() - 1)];
            other = reduce(other, terms.back(), op, dtype);
          }
          p.kind = Pattern::Kind::result;
          p.contributor = 0;
          ASSERT_EQ(to_real(terms[0], dtype), stamp_value(p, index))
              << name_of(dtype) << ' ' << name_of(op) << ' ' << contributors;
          results.insert(stamp_value(p, index));
        }
        EXPECT_GE(results.size(), limit == 1 ? 2U : 4U) << name_of(dtype) << ' ' << name_of(op);
      }
    }
  }
}

TEST(Stamping, EveryContributorCountsSomewhereEvenInEightBits) {
  Pattern p{.source = DType::float8_e5m2, .real = true, .limit = 8, .contributors = 64};
  for (p.contributor = 0; p.contributor < 64; ++p.contributor) {
    int nonzero = 0;
    for (Index index = 0; index < 512; ++index) nonzero += stamp_value(p, index) != 0 ? 1 : 0;
    EXPECT_GT(nonzero, 0) << p.contributor;
  }
}

}  // namespace
}  // namespace restitch::hw
