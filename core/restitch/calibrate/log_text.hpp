#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/calibrate/nccl_log.hpp"

// What the readers of tools' output share.
namespace restitch {

inline constexpr std::string_view wrong_values_message =
    "nccl-tests reports wrong values, so its times cannot be trusted; mend the cluster and run it "
    "again";
inline constexpr std::string_view split_run_message =
    "the run is split into groups; use a log without NCCL_TESTS_SPLIT";

/// Drops a terminal's control sequences, also where a paste spelled the escape as `^[` or lost it.
std::string without_colours(std::string_view text);
std::vector<std::string_view> log_lines(std::string_view text);
std::vector<std::string_view> log_words(std::string_view line);

/// Empty unless the whole word is a number.
template <class Number>
std::optional<Number> log_number(std::string_view word) {
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc{} || end != word.data() + word.size()) return std::nullopt;
  return value;
}

/// Only the size matters to a time, and whether the switch can reduce the type.
std::optional<DType> log_dtype(std::string_view word);
/// A sum for any other word.
ReduceOp log_reduce_op(std::string_view word);

/// Whether the row moved something in a finite time.
bool is_usable(const LogRow& row);
const LogRow& fastest_row(const LogRun& run);
/// Whether busbw over algbw is that of `op` on so many ranks: to the printed digits, or roughly.
bool has_bus_factor(const LogRun& run, CollectiveOp op, int ranks, bool to_the_digit);
/// Lets the rows decide, where they can, whether the list of devices has its end. Then fills
/// `hosts` if it lacks no rank.
void list_hosts(LogRun& run);

}  // namespace restitch
