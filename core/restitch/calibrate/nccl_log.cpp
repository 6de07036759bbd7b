#include "restitch/calibrate/nccl_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <span>
#include <utility>

#include "restitch/base/limits.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

using LogWords = std::span<const std::string_view>;

std::vector<std::string_view> log_words(std::string_view line) {
  std::vector<std::string_view> words;
  for (std::size_t end = 0, begin = 0;
       (begin = line.find_first_not_of(" \t", end)) != std::string_view::npos;) {
    end = line.find_first_of(" \t", begin);
    words.push_back(line.substr(begin, end - begin));
  }
  return words;
}

template <class Number>
std::optional<Number> log_number(std::string_view word) {
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc{} || end != word.data() + word.size()) return std::nullopt;
  return value;
}

/// Only the size matters to a time, and whether the switch can reduce the type.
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

bool is_log_figure(std::string_view word) { return word == "N/A" || log_number<double>(word); }

bool has_point(std::string_view word) { return word.find('.') != std::string_view::npos; }

/// The word after `label`, or nothing.
std::string_view word_after(LogWords words, std::string_view label) {
  const auto found = std::ranges::find(words, label);
  return words.end() - found > 1 ? found[1] : "";
}

class LogParser {
 public:
  explicit LogParser(std::string_view origin) : origin_(origin) {}

  void read(std::string_view line) {
    ++line_;
    line = without_nccl_message(line);
    if (const std::size_t mark = line.find('#'); mark != std::string_view::npos) {
      read_comment(line.substr(mark + 1));
    } else {
      read_figures(log_words(line));
    }
    if (line.find("_perf") != std::string_view::npos) read_program(log_words(line));
  }

  std::vector<LogRun> finish() && {
    end_run();
    if (runs_.empty()) {
      throw InputError(fmt::format(
          "{}: no usable rows; expected the table that nccl-tests prints, with a size above 0, "
          "count, type, time, algbw and busbw in a row",
          origin_));
    }
    return std::move(runs_);
  }

 private:
  [[noreturn]] void fail(int line, std::string_view message) const {
    throw InputError(fmt::format("{}:{}: {}", origin_, line, message));
  }

  /// "host:pid:tid [gpu] NCCL INFO ..." can begin in mid-row, with no space before the host.
  [[nodiscard]] std::string_view without_nccl_message(std::string_view line) const {
    const std::size_t mark =
        std::min({line.find("] NCCL INFO"), line.find("] NCCL WARN"), line.find("] NCCL CALL")});
    if (mark == std::string_view::npos) return line;
    line = line.substr(0, line.rfind(" [", mark));
    const std::size_t word = line.find_last_of(" \t") + 1;
    line = line.substr(0, line.find(':', word));
    std::size_t longest = 0;
    for (const std::string& host : run_.hosts) {
      if (line.ends_with(host)) longest = std::max(longest, host.size());
    }
    return line.substr(
        0, longest > 0 ? line.size() - longest : line.find_first_not_of("-.0123456789", word));
  }

  void read_program(LogWords words) {
    if (std::ranges::find(words, "concluded:") != words.end()) return;
    const bool is_title = !word_after(words, "starting:").empty();
    for (std::string_view word : words) {
      word.remove_prefix(word.rfind('/') + 1);
      if (!word.ends_with("_perf") && !word.ends_with("_perf_mpi")) continue;
      try {
        const CollectiveOp op = parse_collective_op(word);
        end_run();
        run_.op = op;
      } catch (const InputError& error) {
        if (is_title) fail(line_, error.what());  // elsewhere it is just another word
      }
    }
  }

  void read_comment(std::string_view comment) {
    const std::vector<std::string_view> words = log_words(comment);
    if (words.empty()) return;
    if (words[0] == "nThread" || comment.find("Using devices") != std::string_view::npos) {
      end_run();
      run_.hosts.clear();
    } else if (words[0] == "Rank") {
      read_device(words, comment);
    } else if (comment.find("Out of bounds values") != std::string_view::npos) {
      end_row();
      if (log_number<Index>(word_after(words, ":")).value_or(0) != 0 ||
          comment.find("FAILED") != std::string_view::npos) {
        fail_wrong(line_);
      }
    }
  }

  void read_device(LogWords words, std::string_view comment) {
    const std::optional<int> rank = log_number<int>(word_after(words, "Rank"));
    const std::string_view host = word_after(words, "on");
    if (!rank || host.empty()) return;
    if (log_number<int>(word_after(words, "Group")).value_or(0) != 0) {
      fail(line_, "the run is split into groups; use a log without NCCL_TESTS_SPLIT");
    }
    if (*rank == 0) {
      end_run();
      run_.hosts.clear();
    }
    if (*rank != std::ssize(run_.hosts) || *rank >= limits::ranks) {
      fail(line_, fmt::format("rank {} follows {} others; the list of devices must be complete",
                              *rank, run_.hosts.size()));
    }
    run_.hosts.emplace_back(host);
    if (const std::size_t bus = comment.find("] "); bus != std::string_view::npos) {
      run_.gpu = comment.substr(bus + 2);
    }
  }

  void read_figures(LogWords words) {
    for (std::size_t i = 0; i + 2 < words.size(); ++i) {
      if (log_number<Index>(words[i]) && log_number<Index>(words[i + 1]) &&
          log_dtype(words[i + 2])) {
        end_row();
        row_.assign(words.begin() + i, words.end());
        row_line_ = line_;
        return;
      }
    }
    if (!words.empty() && words[0].ends_with(':')) words = words.subspan(1);  // a launcher's prefix
    if (!row_.empty() && std::ranges::all_of(words, is_log_figure)) {
      row_.insert(row_.end(), words.begin(), words.end());
    }
  }

  /// size, count, type, [redop], [root], then twice: time, algbw, busbw, wrong.
  void end_row() {
    const std::vector<std::string_view> words = std::exchange(row_, {});
    if (words.size() < 6) return;
    LogRow row{.bytes = *log_number<Index>(words[0]), .dtype = *log_dtype(words[2])};
    LogWords rest = std::span(words).subspan(3);
    if (!is_log_figure(rest[0])) {
      for (const ReduceOp op : {ReduceOp::avg, ReduceOp::max, ReduceOp::min, ReduceOp::prod}) {
        if (rest[0] == name_of(op)) row.reduce = op;
      }
      rest = rest.subspan(1);
    }
    rest = rest.first(std::ranges::find_if_not(rest, is_log_figure) - rest.begin());
    // Headers do not always match their rows, but a bandwidth always has a point.
    if (rest.size() > 3 && has_point(rest[3]) && log_number<int>(rest[0])) {
      row.root = std::max(0, *log_number<int>(rest[0]));
      rest = rest.subspan(1);
    }
    if (rest.size() < 3) return;
    // Old versions print the largest rounding error here, as in "2e-07", which is no count.
    for (const std::size_t column : {3, 7}) {
      if (column >= rest.size()) continue;
      const double wrong = log_number<double>(rest[column]).value_or(0);
      if (wrong >= 1) fail_wrong(row_line_);
    }
    row.seconds = log_number<double>(rest[0]).value_or(0) * 1e-6;
    row.algorithm_bandwidth = log_number<double>(rest[1]).value_or(0) * 1e9;
    row.bus_bandwidth = log_number<double>(rest[2]).value_or(0) * 1e9;
    if (row.bytes <= 0 || row.bytes > limits::total_bytes || !has_point(rest[1]) ||
        !std::isnormal(row.seconds) || row.seconds < 0 ||
        !std::isfinite(row.algorithm_bandwidth + row.bus_bandwidth)) {
      return;
    }
    if (run_.rows.empty()) run_.origin = fmt::format("{}:{}", origin_, row_line_);
    run_.rows.push_back(row);
  }

  [[noreturn]] void fail_wrong(int line) const {
    fail(line,
         "nccl-tests reports wrong values, so its times cannot be trusted; mend the cluster "
         "and run it again");
  }

  /// What is known of a run that has no rows yet stays, for it belongs to the rows to come.
  void end_run() {
    end_row();
    if (!run_.rows.empty()) runs_.push_back(std::exchange(run_, {}));
  }

  std::string_view origin_;
  int line_ = 0;
  std::vector<LogRun> runs_;
  LogRun run_;
  std::vector<std::string_view> row_;  // not yet known to be complete
  int row_line_ = 0;
};

}  // namespace

std::vector<LogRun> parse_nccl_log(std::string_view text, std::string_view origin) {
  LogParser parser(origin);
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    parser.read(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return std::move(parser).finish();
}

}  // namespace restitch
