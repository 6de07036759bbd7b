#pragma once

#include <vector>

#include "restitch/program/buffers.hpp"
#include "restitch/program/groups.hpp"

namespace restitch::program {

/// What the programs of one plan share, for a caller that makes several. The plan must outlive it.
class Lowering {
 public:
  explicit Lowering(const Plan& plan, const Seating& seating = {});

  enum class Kernels : std::uint8_t { compiled, left_out };

  /// The program of the ranks that share one device. Throws as `lower` does.
  [[nodiscard]] Program program_of(const std::vector<Rank>& ranks,
                                   Kernels kernels = Kernels::compiled) const;
  [[nodiscard]] BufferTable buffers_of(const std::vector<Rank>& ranks) const;
  [[nodiscard]] const Storages& storages() const { return storages_; }
  /// By `Message::id`.
  [[nodiscard]] const std::vector<Operation>& issued() const {
    return library_transfers_.empty() ? groups_.schedule().operations : library_transfers_;
  }

 private:
  void add_waits(Program& program) const;

  const Plan& plan_;
  Storages storages_;
  Groups groups_;
  std::vector<Operation> library_transfers_;
  // By rank.
  std::vector<Index> scratch_;
  std::vector<std::vector<int>> operations_;
  std::vector<std::vector<Wait>> waits_;
};

}  // namespace restitch::program
