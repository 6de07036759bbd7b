#include "hw/outcome.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/base/unicode.hpp"

namespace restitch::hw {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t faults_shown = 8;
constexpr std::size_t ranks_shown = 8;

double scale_of(const Case& c) {
  if (c.scaled_bytes == c.full_bytes) return 1;
  return static_cast<double>(c.scaled_bytes) / static_cast<double>(c.full_bytes);
}

std::string bytes_text(Index bytes) { return format_bytes(static_cast<double>(bytes)); }

std::string counted_text(Index count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string scale_text(const Case& c) {
  return fmt::format("scaled to {:.3g} of the bytes ({} of {}) and planned again", scale_of(c),
                     bytes_text(c.scaled_bytes), bytes_text(c.full_bytes));
}

Json seconds_or_null(std::optional<double> seconds) { return seconds ? Json(*seconds) : Json(); }

Json statistics_json(const Statistics& s) {
  return {{"median", s.median},
          {"min", s.min},
          {"p95", s.p95},
          {"samples", s.samples},
          {"spread", s.spread()}};
}

void add_attempt(const Attempt& attempt, Json& out) {
  if (attempt.plan) out["strategy"] = attempt.plan->strategy;
  if (!attempt.measured) {
    out["skipped"] = attempt.skipped;
    return;
  }
  const Measurement& m = *attempt.measured;
  out["devices"] = m.devices;
  out["verified"] = !attempt.failed();
  out["checked_bytes"] = m.findings.checked_bytes;
  out["mismatches"] = m.findings.mismatches;
  out["faults"] = m.findings.faults;
  out["measured_s"] = statistics_json(m.seconds);
  out["steady_state_s"] = seconds_or_null(m.steady_seconds);
  out["predicted_s"] = seconds_or_null(attempt.predicted_seconds);
  Json& ranks = out["ranks"] = Json::array();
  for (const RankTimes& times : m.ranks) {
    Json phases = Json::object();
    for (int lane = 0; lane < lane_count; ++lane) {
      if (!times.lanes[lane]) continue;
      phases[std::string(name_of(static_cast<Lane>(lane)))] = statistics_json(*times.lanes[lane]);
    }
    ranks.push_back(
        {{"rank", times.rank}, {"finish_s", statistics_json(times.finish)}, {"phases_s", phases}});
  }
}

std::string values_text(const Findings& found) {
  if (found.mismatches == 0) return fmt::format("all {} right", bytes_text(found.checked_bytes));
  return fmt::format("{} WRONG in {}", counted_text(found.mismatches, "element", "elements"),
                     bytes_text(found.checked_bytes));
}

std::string faults_text(const Attempt& attempt) {
  std::string text;
  if (!attempt.measured) return text;
  const std::vector<std::string>& faults = attempt.measured->findings.faults;
  for (std::size_t i = 0; i < std::min(faults.size(), faults_shown); ++i) {
    text += fmt::format("    {}\n", faults[i]);
  }
  return text;
}

std::string seconds_text(const Statistics& s) {
  return fmt::format("{} (median of {}; min {}, p95 {}, spread {:.0f}%)", format_seconds(s.median),
                     s.samples, format_seconds(s.min), format_seconds(s.p95), 100 * s.spread());
}

std::string line_text(std::string_view label, std::string_view text) {
  return fmt::format("  {:<14}{}\n", label, text);
}

std::string environment_text(const Platform& platform) {
  std::string text;
  for (const Variable& variable : platform.environment) {
    text += line_text(text.empty() ? "environment" : "",
                      fmt::format("{}={} ({})", variable.name, variable.value,
                                  variable.from_user ? "yours" : "our default"));
  }
  return text;
}

std::vector<std::string> notes_of(const Case& outcome, const Platform& platform) {
  std::vector<std::string> notes = platform.notes;
  if (!outcome.ours.note.empty()) notes.push_back(outcome.ours.note);
  if (const auto& m = outcome.ours.measured)
    notes.insert(notes.end(), m->notes.begin(), m->notes.end());
  return notes;
}

std::string slowest_ranks_text(std::vector<RankTimes> ranks) {
  const std::size_t all = ranks.size();
  std::ranges::stable_sort(ranks, std::greater{}, [](const auto& r) { return r.finish.median; });
  ranks.resize(std::min(all, ranks_shown));
  std::ranges::sort(ranks, {}, &RankTimes::rank);
  Rows rows{{"rank", "finished"}};
  for (int lane = 0; lane < lane_count; ++lane) {
    rows[0].emplace_back(name_of(static_cast<Lane>(lane)));
  }
  for (const RankTimes& times : ranks) {
    rows.push_back({std::to_string(times.rank), format_seconds(times.finish.median)});
    for (const auto& lane : times.lanes) {
      rows.back().push_back(lane ? format_seconds(lane->median) : "-");
    }
  }
  return fmt::format(
      "\nMedian time in each phase, waiting for peers included{}:\n{}",
      all > ranks.size() ? fmt::format(" (the last {} ranks to finish)", ranks.size()) : "",
      format_table(rows));
}

}  // namespace

Json to_json(const Case& outcome, const Platform& platform) {
  Json out{{"scenario", outcome.name}};
  if (outcome.point) out["point"] = Json::parse(to_json_text(*outcome.point));
  out["backend"] = platform.backend;
  out["hardware"] = platform.hardware;
  out["processes"] = platform.processes;
  out["scale"] = scale_of(outcome);
  out["environment"] = Json::object();
  for (const Variable& variable : platform.environment) {
    out["environment"][variable.name] = {{"value", variable.value},
                                         {"set_by", variable.from_user ? "user" : "restitch"}};
  }
  out["notes"] = notes_of(outcome, platform);
  if (scale_of(outcome) != 1) out["notes"].push_back(scale_text(outcome));
  add_attempt(outcome.ours, out);
  if (outcome.nccl) add_attempt(*outcome.nccl, out["nccl"]);
  return out;
}

std::string to_text(const Case& outcome, const Platform& platform) {
  const Attempt& ours = outcome.ours;
  const Measurement& m = *ours.measured;
  std::string text =
      fmt::format("{}: {} on {}\n", printable(outcome.name), ours.plan->strategy, platform.backend);
  text +=
      line_text("hardware", fmt::format("{}; {} on {} in {}", platform.hardware,
                                        counted_text(std::ssize(m.ranks), "rank", "ranks"),
                                        counted_text(m.devices, "device", "devices"),
                                        counted_text(platform.processes, "process", "processes")));
  text += environment_text(platform);
  for (const std::string& note : notes_of(outcome, platform)) text += line_text("note", note);
  if (scale_of(outcome) != 1) text += line_text("size", scale_text(outcome));
  text += line_text("values", values_text(m.findings)) + faults_text(ours);
  text += line_text("measured", seconds_text(m.seconds));
  text += line_text("steady state",
                    m.steady_seconds
                        ? format_seconds(*m.steady_seconds) + " (a long run less a short one)"
                        : "lost in noise: a long run took no longer than a short one");
  text += line_text("predicted",
                    ours.predicted_seconds
                        ? format_seconds(*ours.predicted_seconds) +
                              " (simulated on the scenario's cluster, whatever this machine is)"
                        : "none: only a file from `restitch run --trace` carries a prediction");
  if (const auto& nccl = outcome.nccl; nccl && nccl->measured) {
    text += line_text("NCCL's own", seconds_text(nccl->measured->seconds));
    text += line_text("  its values", values_text(nccl->measured->findings)) + faults_text(*nccl);
  } else if (nccl) {
    text += line_text("NCCL's own", "not run: " + nccl->skipped);
  }
  return text + slowest_ranks_text(m.ranks);
}

std::string to_text(const std::vector<Case>& outcomes, const Platform& platform) {
  Rows rows{{"case", "values", "scale", "measured", "spread", "predicted"}};
  const bool with_nccl = std::ranges::any_of(outcomes, [](const Case& c) { return !!c.nccl; });
  if (with_nccl) rows[0].emplace_back("NCCL's own");
  std::string notes;
  for (const Case& c : outcomes) {
    const std::string name = c.point ? to_json_text(*c.point) : c.name;
    if (!c.ours.measured) {
      notes += fmt::format("Skipped {}: {}\n", name, c.ours.skipped);
      continue;
    }
    for (const std::string& note : notes_of(c, platform)) {
      if (notes.find(note) == std::string::npos) notes += fmt::format("Note: {}\n", note);
    }
    const Statistics& seconds = c.ours.measured->seconds;
    rows.push_back({name, values_text(c.ours.measured->findings),
                    fmt::format("{:.3g}", scale_of(c)), format_seconds(seconds.median),
                    fmt::format("{:.0f}%", 100 * seconds.spread()),
                    c.ours.predicted_seconds ? format_seconds(*c.ours.predicted_seconds) : "-"});
    if (c.ours.failed()) notes += fmt::format("Wrong in {}:\n{}", name, faults_text(c.ours));
    if (!with_nccl) continue;
    const bool ran = c.nccl && c.nccl->measured;
    rows.back().push_back(ran ? format_seconds(c.nccl->measured->seconds.median) : "-");
    if (ran && c.nccl->failed()) {
      notes += fmt::format("Wrong in NCCL's own {}:\n{}", name, faults_text(*c.nccl));
    } else if (c.nccl && !ran) {
      notes += fmt::format("NCCL's own {} was not run: {}\n", name, c.nccl->skipped);
    }
  }
  return fmt::format("Measured on {} ({}, {})\n{}{}{}", platform.backend, platform.hardware,
                     counted_text(platform.processes, "process", "processes"),
                     environment_text(platform), format_table(rows, 2), notes);
}

std::string json_line(const Json& document) {
  return document.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace restitch::hw
