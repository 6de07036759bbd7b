#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/document/node.hpp"
#include "restitch/tensor/workload.hpp"

namespace restitch {

/// What a stack spends time on. docs/pause.md says how often each is charged.
enum class Work : std::uint8_t {
  // Once.
  drain,
  offload,
  finish,
  post_process,  // of a quantised target
  // For each tensor.
  gather,
  convert,
  quantize,
  load,
  // For each call, each rank that a call reaches, each message of any rank, and each bucket.
  call,
  hop,
  shared_call,
  bucket,
  // For each byte.
  copy,
  expert_copy,
  shared_copy,
  // For each second that the links need.
  wire,
};

inline constexpr std::array work_names{"drain",  "offload",     "finish",      "post_process",
                                       "gather", "convert",     "quantize",    "load",
                                       "call",   "hop",         "shared_call", "bucket",
                                       "copy",   "expert_copy", "shared_copy", "wire"};

/// A number for each kind of work.
struct ByWork {
  std::array<double, work_names.size()> values{};

  double& operator[](Work work) { return values[static_cast<std::size_t>(work)]; }
  double operator[](Work work) const { return values[static_cast<std::size_t>(work)]; }
};

/// How an RL framework makes a sync, and what each piece of its work costs.
struct Stack {
  enum class Method : std::uint8_t {
    broadcast,  // whole tensors go to every engine rank
    pull,       // each engine rank reads its slices of the gathered tensors
    write,      // trainer ranks load host replicas of engine ranks, and write those
    plan,       // the scenario's own plan
  };

  std::string name;
  std::string basis;
  Method method = Method::broadcast;
  std::optional<Index> bucket;       // none: a call for each tensor
  std::optional<Side> quantizer;     // none: as the scenario says
  std::vector<std::string> reshard;  // patterns of the tensors that go from shard to shard instead
  bool parallel_stages = false;      // pipeline stages gather side by side, not in turn
  bool packed = false;               // a bucket is one call
  bool all_rails = false;            // every trainer rank is in the broadcast's group
  bool overlaps = false;             // gathering, the wire and loading form a pipeline
  bool for_cpus = false;
  int pauses = 0;     // that the costs are fitted to
  double spread = 3;  // the range is from the likely pause over this to the likely pause times this
  ByWork costs;       // in seconds for each unit of work
};

struct StackFile {
  std::string_view name;
  std::string_view text;
};

/// The files of pause/data, built in.
std::span<const StackFile> stack_files();

/// Reads a built-in name, or a map of a stack's keys, which may start `from` such a name or from a
/// file in `folder`. Throws InputError.
Stack read_stack(const Node& node, const std::filesystem::path& folder = {});

/// Every key, with exact values.
Node write_stack(const Stack& stack);

/// As a file spells it, to three digits: "23 us", "4.1 GB/s".
std::string format_cost(Work work, double cost);
/// The cost that a file with that text has.
double rounded_cost(Work work, double cost);

}  // namespace restitch
