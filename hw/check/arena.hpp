#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hw/run/backend.hpp"

namespace restitch::hw {

struct Findings {
  Index checked_bytes = 0;
  Index mismatches = 0;
  std::vector<std::string> faults;  // the first mismatch of each device that has one
};

/// The validator's memory for one program: all its buffers in one allocation, with test values in
/// the inputs.
class Arena {
 public:
  static Index bytes_for(const program::Program& program);

  /// `allocation` has `bytes_for` the program of `ranks`. The plan and lowering must outlive this.
  Arena(const Plan& plan, const program::Lowering& lowering, const std::vector<Rank>& ranks,
        std::unique_ptr<DeviceMemory> allocation);

  [[nodiscard]] const Memory& memory() const { return memory_; }
  [[nodiscard]] bool has_outputs() const { return !wanted_.tasks.empty(); }

  /// Before a run that is checked: spoils all that it is to write.
  void poison();
  /// Compares the outputs with their stamps, and sees that what no tile fills is as it was. Some
  /// outputs are overwritten by that.
  Findings check();
  /// Flips one bit of one output element.
  void spoil(Dice dice);

 private:
  void find_gaps();
  void fill(program::Buffer::Role role, int byte);
  void fill_gapped_tiles(int byte);

  const Workload& workload_;
  program::BufferTable buffers_;
  std::unique_ptr<DeviceMemory> allocation_;
  Memory memory_;
  Stamps wanted_;
  // Of the outputs with elements that no tile fills.
  std::vector<Stamp> gapped_tiles_;
  std::vector<Stamp> gapped_buffers_;  // each whole, as it is before a run but for its tiles
  std::vector<int> gapped_owners_;     // the buffer of each of those
};

}  // namespace restitch::hw
