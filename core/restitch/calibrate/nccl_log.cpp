#include "restitch/calibrate/nccl_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "restitch/base/limits.hpp"
#include "restitch/base/text.hpp"
#include "restitch/calibrate/log_text.hpp"
#include "restitch/calibrate/nccl_json.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

using LogWords = std::span<const std::string_view>;

bool is_log_figure(std::string_view word) { return word == "N/A" || log_number<double>(word); }

bool has_point(std::string_view word) { return word.find('.') != std::string_view::npos; }

/// Whether the line stands for lines that were left out.
bool is_ellipsis(std::string_view line) {
  const std::string text =
      to_lower(line.substr(std::min(line.find_first_not_of(" \t#[(<"), line.size())));
  return text.starts_with("..") || text.starts_with("\u2026") || text.starts_with("snip") ||
         text.find("truncated") != std::string::npos || text.find("omitted") != std::string::npos;
}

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
    const std::size_t mark = line.find('#');
    const std::vector<std::string_view> words = log_words(line.substr(mark + 1));
    if (mark == std::string_view::npos) read_figures(words);
    read_heading(words, line);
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
    for (const LogDevice& device : run_.devices) {
      if (line.ends_with(device.host)) longest = std::max(longest, device.host.size());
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

  /// The lines that nccl-tests opens with `#`, which a paste may have lost.
  void read_heading(LogWords words, std::string_view line) {
    const auto has = [&](std::string_view text) {
      return line.find(text) != std::string_view::npos;
    };
    if (has("nThread ") || has("Using devices")) {
      start_devices();
    } else if (log_number<int>(word_after(words, "Rank")) && !word_after(words, "on").empty() &&
               (has("Pid") || has(" device "))) {
      read_device(words, line);
    } else if (word_after(words, "size") == "count") {
      end_run();
      in_devices_ = false;
    } else if (has("Out of bounds values")) {
      end_row();
      if (log_number<Index>(word_after(words, ":")).value_or(0) != 0 || has("FAILED"))
        fail_wrong(line_);
    } else if (in_devices_ && is_ellipsis(line)) {
      run_.more_devices = true;
    }
  }

  void start_devices() {
    end_run();
    run_.devices.clear();
    run_.more_devices = in_devices_ = false;
  }

  void read_device(LogWords words, std::string_view line) {
    const int rank = *log_number<int>(word_after(words, "Rank"));
    if (log_number<int>(word_after(words, "Group")).value_or(0) != 0) {
      fail(line_, split_run_message);
    }
    end_run();
    if (rank == 0) start_devices();
    if (rank < 0 || rank >= limits::ranks ||
        (!run_.devices.empty() && rank <= run_.devices.back().rank)) {
      fail(line_, fmt::format("rank {} is out of place; the list of devices must ascend", rank));
    }
    run_.devices.push_back({rank, std::string(word_after(words, "on")),
                            log_number<int>(word_after(words, "device")).value_or(0)});
    run_.more_devices = false;
    in_devices_ = true;
    if (const std::size_t bus = line.find("] ", line.find("Rank")); bus != std::string_view::npos) {
      run_.gpu = trim(line.substr(bus + 2));
    }
  }

  void read_figures(LogWords words) {
    for (std::size_t i = 0; i + 2 < words.size(); ++i) {
      if (log_number<Index>(words[i]) && log_number<Index>(words[i + 1]) &&
          log_dtype(words[i + 2])) {
        end_row();
        row_.assign(words.begin() + i, words.end());
        row_line_ = line_;
        in_devices_ = false;
        return;
      }
    }
    if (!words.empty() && words[0].ends_with(':')) words = words.subspan(1);  // a launcher's prefix
    if (!row_.empty() && std::ranges::all_of(words, is_log_figure)) {
      row_.insert(row_.end(), words.begin(), words.end());
    }
  }

  /// size, count, type, [redop], [root], then twice: time, algbw, busbw, wrong, and perhaps four
  /// figures of the single iterations.
  void end_row() {
    const std::vector<std::string_view> words = std::exchange(row_, {});
    if (words.size() < 6) return;
    LogRow row{.bytes = *log_number<Index>(words[0]), .dtype = *log_dtype(words[2])};
    LogWords rest = std::span(words).subspan(3);
    if (!is_log_figure(rest[0])) {
      row.reduce = log_reduce_op(rest[0]);
      run_.has_redop = rest[0] != "none";
      rest = rest.subspan(1);
    }
    rest = rest.first(std::ranges::find_if_not(rest, is_log_figure) - rest.begin());
    // Headers do not always match their rows, but a bandwidth always has a point.
    if (rest.size() > 3 && has_point(rest[3]) && log_number<int>(rest[0])) {
      row.root = std::max(0, *log_number<int>(rest[0]));
      run_.has_root = !rest[0].starts_with('-');
      rest = rest.subspan(1);
    }
    if (rest.size() < 3) return;
    const bool per_iteration =
        rest.size() > 7 && has_point(rest[7]) && rest[7].find('e') == std::string_view::npos;
    // Old versions print the largest rounding error here, as in "2e-07", which is no count.
    for (const std::size_t column : {3, per_iteration ? 11 : 7}) {
      if (column >= rest.size()) continue;
      const double wrong = log_number<double>(rest[column]).value_or(0);
      if (wrong >= 1) fail_wrong(row_line_);
    }
    row.seconds = log_number<double>(rest[0]).value_or(0) * 1e-6;
    row.algorithm_bandwidth = log_number<double>(rest[1]).value_or(0) * 1e9;
    row.bus_bandwidth = log_number<double>(rest[2]).value_or(0) * 1e9;
    if (!has_point(rest[1]) || !is_usable(row)) return;
    if (run_.rows.empty()) run_.origin = fmt::format("{}:{}", origin_, row_line_);
    run_.rows.push_back(row);
  }

  [[noreturn]] void fail_wrong(int line) const { fail(line, wrong_values_message); }

  /// What is known of a run that has no rows yet stays, for it belongs to the rows to come.
  void end_run() {
    end_row();
    if (run_.rows.empty()) return;
    list_hosts(run_);
    runs_.push_back(std::exchange(run_, {}));
  }

  std::string_view origin_;
  int line_ = 0;
  std::vector<LogRun> runs_;
  LogRun run_;
  std::vector<std::string_view> row_;  // not yet known to be complete
  int row_line_ = 0;
  bool in_devices_ = false;  // between a device and the table
};

}  // namespace

std::vector<LogRun> parse_nccl_log(std::string_view text, std::string_view origin) {
  if (is_nccl_json(text)) return {parse_nccl_json(text, origin)};
  const std::string plain = without_colours(text);
  LogParser parser(origin);
  for (const std::string_view line : log_lines(plain)) parser.read(line);
  return std::move(parser).finish();
}

}  // namespace restitch
