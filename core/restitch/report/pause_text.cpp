#include "restitch/report/pause_text.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "restitch/base/text.hpp"

namespace restitch {
namespace {

/// The largest first, without those that the pause's two digits hide.
std::string pause_terms_text(const Pause& pause, std::size_t most) {
  std::vector<std::string> terms;
  for (const auto& [term, seconds] : pause.terms) {
    if (terms.size() < most && seconds >= pause.likely_s / 100)
      terms.push_back(fmt::format("{} {}", term, format_pause(seconds)));
  }
  return fmt::format("{}", fmt::join(terms, ", "));
}

const char* pause_origin(const Pause& pause) { return pause.fitted ? "fitted" : "assumed"; }

}  // namespace

std::string format_pause(double seconds) {
  if (seconds <= 0) return "0 s";
  const double rounded = std::stod(fmt::format("{:.1e}", seconds));
  const auto [unit, scale] = rounded >= 0.1    ? std::pair{"s", 1.0}
                             : rounded >= 1e-4 ? std::pair{"ms", 1e3}
                                               : std::pair{"us", 1e6};
  const double value = rounded * scale;
  const int decimals = std::max(0, 1 - static_cast<int>(std::floor(std::log10(value) + 1e-9)));
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

std::string format_pause_range(double low_s, double likely_s, double high_s) {
  return fmt::format("{} ({} to {})", format_pause(likely_s), format_pause(low_s),
                     format_pause(high_s));
}

std::vector<std::string> pause_lines(const Pause& pause, double floor_s) {
  std::vector<std::string> lines{
      fmt::format("about {} with {}; the wire's floor is {}",
                  format_pause_range(pause.low_s, pause.likely_s, pause.high_s), pause.stack,
                  format_pause(floor_s)),
      pause_terms_text(pause, pause.terms.size()),
      fmt::format("{}: {}", pause_origin(pause), pause.basis)};
  if (const auto& measured = pause.measured_s) {
    const bool inside = pause.low_s <= *measured && *measured <= pause.high_s;
    lines.push_back(
        fmt::format("you measured {}, {} the range; `restitch calibrate` fits the stack to that",
                    format_pause(*measured), inside ? "inside" : "outside"));
  }
  lines.insert(lines.end(), pause.notes.begin(), pause.notes.end());
  return lines;
}

std::string to_text(const std::vector<Pause>& pauses) {
  std::vector<std::vector<std::string>> rows{{"stack", "costs", "pause", "from", "to"}};
  for (const Pause& pause : pauses) {
    rows.push_back({pause.stack, pause_origin(pause), format_pause(pause.likely_s),
                    format_pause(pause.low_s), format_pause(pause.high_s),
                    pause_terms_text(pause, 3)});
  }
  return "The whole pause with each stack's host work, predicted, and its largest terms:\n\n" +
         format_table(rows, 2);
}

Json to_json(const Pause& pause) {
  Json json{{"stack", pause.stack},    {"fitted", pause.fitted},     {"basis", pause.basis},
            {"low_s", pause.low_s},    {"likely_s", pause.likely_s}, {"high_s", pause.high_s},
            {"terms", Json::object()}, {"notes", pause.notes}};
  for (const auto& [term, seconds] : pause.terms) json["terms"][term] = seconds;
  if (pause.measured_s) json["measured_s"] = *pause.measured_s;
  return json;
}

}  // namespace restitch
