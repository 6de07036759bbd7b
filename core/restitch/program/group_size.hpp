#pragma once

#include <span>
#include <vector>

#include "restitch/program/groups.hpp"

namespace restitch::program {

/// NCCL cuts a large group into kernels, at other calls on each rank, and can then hang
/// (docs/nccl.md). This keeps every group to a size at which it cannot.
class GroupSize {
 public:
  GroupSize(const Job& job, const Seating& seating);

  /// Whether the messages, all of one lane, are light enough for one kernel on every device.
  [[nodiscard]] bool fit_one_kernel(std::span<const Operation> messages);
  /// For each message, its group, counted from 0.
  [[nodiscard]] std::vector<int> split(std::span<const Operation> messages);

 private:
  [[nodiscard]] bool over_nvlink(const Operation& message) const;
  [[nodiscard]] int channels(const Operation& message) const;
  [[nodiscard]] int budget(const Operation& message) const;

  const Topology& topology_;
  const Seating& seating_;
  std::vector<int> domain_devices_;  // by domain
  int devices_ = 0;
  std::vector<int> batches_;  // by device; zero between calls
};

}  // namespace restitch::program
