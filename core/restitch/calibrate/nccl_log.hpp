#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/tensor/workload.hpp"

namespace restitch {

/// The out-of-place half of one row of nccl-tests.
struct LogRow {
  Index bytes = 0;
  DType dtype = DType::float32;
  ReduceOp reduce = ReduceOp::sum;
  int root = 0;  // an index into the run's ranks
  double seconds = 0;
  double algorithm_bandwidth = 0;
  double bus_bandwidth = 0;
};

/// One line of the list of devices.
struct LogDevice {
  int rank = 0;
  std::string host;
  int device = 0;  // within its host
};

/// One run of one nccl-tests program.
struct LogRun {
  std::string origin;  // "file:line" of its first row
  std::optional<CollectiveOp> op;
  std::string gpu;
  std::vector<std::string> hosts;  // by rank; empty unless the log lists every device
  std::vector<LogRow> rows;        // never empty, and none has size 0
  std::vector<LogDevice> devices;  // those listed, by ascending rank
  bool more_devices = false;       // the list ends with "..."
  // What the columns `redop` and `root` say, where the rows have them.
  std::optional<bool> has_redop;
  std::optional<bool> has_root;
};

/// Takes the JSON output, any version's columns, several runs in one file, the line prefixes of
/// srun and mpirun, rows that NCCL's own messages cut apart, and what pasting does: colours, a lost
/// `#` and a shortened list of devices. Throws InputError for a log with no usable row, or one that
/// reports wrong values.
std::vector<LogRun> parse_nccl_log(std::string_view text, std::string_view origin);

}  // namespace restitch
