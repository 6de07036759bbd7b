#include "tests/support/naive_run.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <tuple>

#include "restitch/demand/locate.hpp"

namespace restitch::test {
namespace {

using Buffers =
    std::map<std::tuple<Rank, std::string, Index>, std::vector<double>>;  // rank, name, copy

constexpr double poison = NAN;

/// Distinct for every element and term; for products, small enough to stay exact.
double term_value(const std::string& name, Index copy, Index element, int contributor,
                  ReduceOp op) {
  std::uint64_t hash =
      ((std::hash<std::string>()(name) * 1'000'003ULL + copy) * 1'000'003ULL + element) *
          1'000'003ULL +
      contributor + 1;
  hash = (hash ^ (hash >> 31)) * 0x9e3779b97f4a7c15ULL;
  hash = (hash ^ (hash >> 29)) * 0xbf58476d1ce4e5b9ULL;
  return op == ReduceOp::prod ? 0.75 + static_cast<double>(hash >> 44) / (1 << 21)
                              : static_cast<double>(hash >> 34);
}

double combine(ReduceOp op, double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return poison;
  return op == ReduceOp::max    ? std::max(a, b)
         : op == ReduceOp::min  ? std::min(a, b)
         : op == ReduceOp::prod ? a * b
                                : a + b;
}

/// Calls `visit(row-major index in the tensor, address in the buffer)` for each element of a tile.
template <class Visit>
void for_each_element(const Tile& tile, const Shape& shape, Visit visit) {
  const Shape sizes = extents(tile.box);
  for (Index i = 0, count = volume(sizes); i < count; ++i) {
    const std::vector<Index> at = unravel(i, sizes);
    Index element = 0;
    Index address = tile.offset;
    for (std::size_t d = 0; d < at.size(); ++d) {
      element = element * shape[d] + tile.box[d].begin + at[d];
      address += at[d] * tile.strides[d];
    }
    visit(element, address);
  }
}

class NaiveMachine {
 public:
  explicit NaiveMachine(const Job& job) : job_(job), tensors_(job.workload().tensors) {
    for_each_shard(Side::source, [&](int t, Index copy, Rank, const Shard& shard,
                                     std::vector<double>& buffer) {
      for (const Tile& tile : shard.tiles) {
        for_each_element(tile, tensors_[t].shape(), [&](Index element, Index address) {
          buffer.at(address) = term_value(tensors_[t].name, copy, element, shard.contributor,
                                          tensors_[t].source.layout->reduction().op);
        });
      }
    });
  }

  void execute(const Operation& operation) {
    if (operation.kind == OpKind::zero_fill) return zero_fill(operation.from.rank);
    if (operation.range.empty()) return;
    const Reduction reduction = job_.demand.format_at(operation.range.begin).reduction;
    std::vector<double> values;
    for (const std::vector<double*>& copies : cells(operation.from, operation.range))
      values.push_back(*copies.at(0));
    for (const Place& place : operation.to) {
      const std::vector<std::vector<double*>> to = cells(place, operation.range);
      for (std::size_t i = 0; i < to.size(); ++i) {
        for (double* value : to[i]) {
          *value = operation.kind == OpKind::reduce   ? combine(reduction.op, *value, values[i])
                   : operation.kind == OpKind::divide ? values[i] / reduction.divisor
                                                      : values[i];
        }
      }
    }
  }

  std::string first_fault() {
    std::string fault;
    Index unaccounted = 0;  // values in the targets that no tile or padding asks for
    for (const auto& [key, buffer] : targets_)
      unaccounted += std::ranges::count_if(buffer, [](double value) { return !std::isnan(value); });
    for_each_shard(Side::target, [&](int t, Index copy, Rank rank, const Shard& shard,
                                     std::vector<double>& buffer) {
      const Reduction reduction = tensors_[t].source.layout->reduction();
      const auto expect = [&](Index address, double wanted) {
        --unaccounted;
        if (!fault.empty() || std::abs(buffer.at(address) - wanted) <= 1e-12 * wanted) return;
        fault = fmt::format("tensor {}, rank {}, address {}: {} instead of {}", tensors_[t].name,
                            rank, address, buffer[address], wanted);
      };
      for (const Tile& tile : shard.tiles) {
        for_each_element(tile, tensors_[t].shape(), [&](Index element, Index address) {
          double wanted = term_value(tensors_[t].name, copy, element, 0, reduction.op);
          for (int term = 1; term < reduction.contributors; ++term)
            wanted = combine(reduction.op, wanted,
                             term_value(tensors_[t].name, copy, element, term, reduction.op));
          expect(address, wanted / reduction.divisor);
        });
      }
      for (const Range padding : shard.padding) {
        for (Index address = padding.begin; address < padding.end; ++address) expect(address, 0);
      }
    });
    return fault.empty() && unaccounted != 0 ? "a target is written outside its tiles" : fault;
  }

 private:
  std::vector<double>& buffer_of(Side side, int tensor, Index copy, Rank rank, const Shard& shard) {
    const Holding& holding = tensors_[tensor].on(side);
    Buffers& buffers = side == Side::source ? sources_ : targets_;
    return buffers
        .try_emplace({rank, holding.buffer_prefix + shard.buffer_suffix, copy},
                     shard.buffer_elements, poison)
        .first->second;
  }

  template <class Visit>
  void for_each_shard(Side side, Visit visit) {
    for (int t = 0; t < std::ssize(tensors_); ++t) {
      for (const Shard& shard : tensors_[t].on(side).layout->shards()) {
        for (const Rank rank : shard.ranks) {
          for (Index copy = 0; copy < tensors_[t].count; ++copy)
            visit(t, copy, rank, shard, buffer_of(side, t, copy, rank, shard));
        }
      }
    }
  }

  void zero_fill(Rank filled) {
    for_each_shard(Side::target,
                   [&](int, Index, Rank rank, const Shard& shard, std::vector<double>& buffer) {
                     if (rank != filled) return;
                     for (const Range padding : shard.padding)
                       std::fill(buffer.begin() + padding.begin, buffer.begin() + padding.end, 0);
                   });
  }

  /// For each position, all of its copies. Scratch has a value for each byte; an element lives in
  /// its first.
  std::vector<std::vector<double*>> cells(const Place& place, Range range) {
    std::vector<std::vector<double*>> found(range.size());
    if (place.space == Space::scratch) {
      std::vector<double>& scratch = scratch_[place.rank];
      scratch.resize(
          std::max<Index>(std::ssize(scratch), place.offset + range.size() * size_of(place.dtype)),
          poison);
      for (Index i = 0; i < range.size(); ++i)
        found[i].push_back(&scratch[place.offset + i * size_of(place.dtype)]);
      return found;
    }
    const Side side = place.space == Space::source ? Side::source : Side::target;
    for (const Extent& extent : extents_of(job_.demand, range)) {
      for (const Location& at : locate_all(job_.workload(), extent, side, place.rank)) {
        std::vector<double>& buffer =
            buffer_of(side, extent.tensor, extent.copy, place.rank, *at.shard);
        auto next = found.begin() + (extent.position - range.begin);
        for_each_element(at.tile, tensors_[extent.tensor].shape(),
                         [&](Index, Index address) { (next++)->push_back(&buffer.at(address)); });
      }
    }
    return found;
  }

  const Job& job_;
  const std::vector<Tensor>& tensors_;
  Buffers sources_;
  Buffers targets_;
  std::map<Rank, std::vector<double>> scratch_;
};

}  // namespace

std::string naive_run(const Plan& plan) {
  NaiveMachine machine(*plan.job);
  for (const Operation& operation : plan.schedule.operations) machine.execute(operation);
  return machine.first_fault();
}

}  // namespace restitch::test
