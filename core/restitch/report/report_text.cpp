#include <fmt/format.h>

#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/base/unicode.hpp"
#include "restitch/report/pause_text.hpp"

namespace restitch {
namespace {

constexpr std::string_view as_library =
    "timed as the library that it stands for, not as our own sends";

std::string size_text(Index bytes) { return format_bytes(static_cast<double>(bytes)); }

std::string ratio_text(double a, double b) { return b > 0 ? fmt::format("{:.2f}x", a / b) : "-"; }

std::string title_of(const Report& report) {
  if (!report.model) return printable(report.scenario);
  return fmt::format("{} ({}: {:.4g} B parameters in {} tensors)", printable(report.scenario),
                     printable(report.model->name),
                     static_cast<double>(report.model->parameters) / 1e9, report.model->tensors);
}

std::string labelled(std::string_view label, const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines)
    text += fmt::format("{:<15}{}\n", text.empty() ? label : "", printable(line));
  return text;
}

/// A floor's cause without its rate.
std::string_view cut_of(std::string_view cause) { return cause.substr(0, cause.rfind(" at ")); }

std::string floor_line(const Report& report) {
  std::vector<std::string> lines{format_seconds(report.floor_s) + ": " + report.floor_cause};
  if (const std::string effective = format_seconds(report.effective_floor_s);
      report.effective_floor_s > report.floor_s && effective != format_seconds(report.floor_s)) {
    lines.push_back(fmt::format("{} effective, at the rates that the links deliver{}", effective,
                                cut_of(report.effective_floor_cause) == cut_of(report.floor_cause)
                                    ? ""
                                    : ": " + report.effective_floor_cause));
  }
  return labelled("floor", lines);
}

}  // namespace

std::string to_text(const Report& report) {
  std::vector<std::string> terms;
  for (const auto& [term, seconds] : report.critical_path_s) {
    if (seconds > report.time_s * 1e-4)
      terms.push_back(fmt::format("{} {}", term, format_seconds(seconds)));
  }
  std::string text = title_of(report) + "\n\n";
  text += labelled("strategy", {fmt::format("{}: {}", report.strategy, report.method),
                                fmt::format("{} operations, verified", report.operations)});
  text += labelled(
      "time", {fmt::format("{} ({}){}", format_seconds(report.time_s), report.origin,
                           report.floor_s > 0
                               ? ", " + ratio_text(report.time_s, report.floor_s) + " the floor"
                               : "")});
  if (report.timed_as_library) text += labelled("", {std::string(as_library)});
  if (report.algorithm_bandwidth && report.bus_bandwidth) {
    text += labelled("bandwidth",
                     {fmt::format("algorithm {}, bus {}", format_rate(*report.algorithm_bandwidth),
                                  format_rate(*report.bus_bandwidth))});
  }
  text += floor_line(report);
  if (report.pause) {
    text += labelled("pause", pause_lines(*report.pause, report.floor_s));
  } else if (report.model) {
    text += labelled(
        "pause", {"the time is the transfer alone; weight_sync.stack adds a stack's host work"});
  }
  text += labelled("bottleneck", {report.bottleneck});
  if (!terms.empty())
    text += labelled("critical path", {fmt::format("{}", fmt::join(terms, ", "))});
  text += labelled(
      "bytes",
      {fmt::format("{} needed; {} over the network, {} over NVLink", size_text(report.needed_bytes),
                   size_text(report.network_bytes), size_text(report.nvlink_bytes))});
  text +=
      labelled("memory", {fmt::format("{} extra at most, on rank {}; rank {} peaks at {} of its {}",
                                      size_text(report.peak_extra_bytes), report.peak_extra_rank,
                                      report.peak_total_rank, size_text(report.peak_total_bytes),
                                      size_text(report.gpu_memory_bytes))});
  if (!report.fits) text += labelled("", {"DOES NOT FIT"});
  if (report.nccl_buffer_bytes > 0)
    text +=
        labelled("", {"NCCL's own buffers add up to about " + size_text(report.nccl_buffer_bytes)});
  text += labelled("note", report.notes) + labelled("assumes", report.assumptions) +
          labelled("NOT MET", report.unmet_expectations);
  return text;
}

std::string to_text(const std::vector<Comparison>& rows) {
  const Report* best = nullptr;
  for (const Comparison& row : rows) {
    if (row.report && (best == nullptr || row.report->time_s < best->time_s)) best = &*row.report;
  }
  std::vector<std::vector<std::string>> table{{"strategy", "time", "vs floor", "vs best", "network",
                                               "NVLink", "extra memory", "operations"}};
  std::vector<std::string> skipped;
  std::vector<std::string> notes;
  std::vector<std::string> libraries;
  for (const Comparison& row : rows) {
    if (!row.report) {
      skipped.push_back(row.strategy + ": " + row.skipped);
      continue;
    }
    const Report& report = *row.report;
    table.push_back({row.strategy, format_seconds(report.time_s),
                     ratio_text(report.time_s, report.floor_s),
                     ratio_text(report.time_s, best->time_s), size_text(report.network_bytes),
                     size_text(report.nvlink_bytes), size_text(report.peak_extra_bytes),
                     std::to_string(report.operations)});
    if (!report.fits) table.back().emplace_back("DOES NOT FIT");
    if (report.timed_as_library) libraries.push_back(row.strategy);
    for (const std::string& note : report.notes) notes.push_back(row.strategy + ": " + note);
  }
  if (best == nullptr) return labelled("skipped", skipped);
  if (!libraries.empty()) {
    notes.insert(notes.begin(), fmt::format("{}: {}", fmt::join(libraries, ", "), as_library));
  }
  return fmt::format("{}\nEach plan is verified, and its time {}.\n\n{}\n{}{}{}{}", title_of(*best),
                     best->origin, format_table(table), floor_line(*best),
                     labelled("skipped", skipped), labelled("note", notes),
                     labelled("assumes", best->assumptions));
}

}  // namespace restitch
