#include "restitch/calibrate/log_text.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "restitch/base/limits.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {

std::string without_colours(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const std::size_t escape = rest.starts_with("\x1b[") ? 1 : rest.starts_with("^[[") ? 2 : 0;
    if (rest[escape] == '[') {
      const std::size_t last = rest.find_first_not_of("0123456789;?", escape + 1);
      if (last != std::string_view::npos && (escape > 0 || (last > 1 && rest[last] == 'm'))) {
        at += last + 1;
        continue;
      }
    }
    plain += text[at++];
  }
  return plain;
}

std::vector<std::string_view> log_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::vector<std::string_view> log_words(std::string_view line) {
  std::vector<std::string_view> words;
  for (std::size_t end = 0, begin = 0;
       (begin = line.find_first_not_of(" \t", end)) != std::string_view::npos;) {
    end = line.find_first_of(" \t", begin);
    words.push_back(line.substr(begin, end - begin));
  }
  return words;
}

std::optional<DType> log_dtype(std::string_view word) {
  using enum DType;
  static const std::map<std::string_view, DType> names{
      {"int8", int8},         {"uint8", uint8},          {"int32", int32},
      {"uint32", int32},      {"int64", int64},          {"uint64", int64},
      {"half", float16},      {"float", float32},        {"double", float64},
      {"bfloat16", bfloat16}, {"f8e4m3", float8_e4m3fn}, {"f8e5m2", float8_e5m2}};
  const auto found = names.find(word);
  return found == names.end() ? std::nullopt : std::optional(found->second);
}

ReduceOp log_reduce_op(std::string_view word) {
  for (const ReduceOp op : {ReduceOp::avg, ReduceOp::max, ReduceOp::min, ReduceOp::prod}) {
    if (word == name_of(op)) return op;
  }
  return ReduceOp::sum;
}

bool is_usable(const LogRow& row) {
  return row.bytes > 0 && row.bytes <= limits::total_bytes && std::isnormal(row.seconds) &&
         row.seconds > 0 && std::isfinite(row.algorithm_bandwidth + row.bus_bandwidth);
}

const LogRow& fastest_row(const LogRun& run) {
  return *std::ranges::max_element(run.rows, {}, &LogRow::algorithm_bandwidth);
}

bool has_bus_factor(const LogRun& run, CollectiveOp op, int ranks, bool to_the_digit) {
  const LogRow& row = fastest_row(run);
  const double factor = bus_factor(op, ranks);
  const double expected = row.algorithm_bandwidth * factor;
  const double half_digit = std::max(expected, row.algorithm_bandwidth) < 1e12 ? 0.0051e9 : 0.051e9;
  const double slack = to_the_digit ? half_digit * (1 + factor) : 0.02e9 + 0.002 * expected;
  return std::abs(row.bus_bandwidth - expected) <= slack;
}

void list_hosts(LogRun& run) {
  if (run.devices.empty()) return;
  const int ranks = run.devices.back().rank + 1;
  const auto fits = [&](CollectiveOp op) {
    return has_bus_factor(run, op, ranks, run.more_devices);
  };
  // A factor of 1, as a broadcast's, is the same on any number of ranks.
  if (!fits(CollectiveOp::broadcast))
    run.more_devices = !fits(CollectiveOp::all_reduce) && !fits(CollectiveOp::all_gather);
  if (run.more_devices || ranks != std::ssize(run.devices)) return;
  for (const LogDevice& device : run.devices) run.hosts.push_back(device.host);
}

}  // namespace restitch
