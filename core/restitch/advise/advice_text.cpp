#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "restitch/advise/advise.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/base/unicode.hpp"
#include "restitch/report/pause_text.hpp"

namespace restitch {
namespace {

/// For a shell. YAML needs none of the quotes that JSON has in these values.
std::string set_arguments(const Change& change) {
  std::vector<std::string> words;
  for (auto [key, value] : change.set) {
    if (!value.starts_with('{')) std::erase(value, '"');
    const char* quote = value.find_first_of("[{ ") != std::string::npos ? "'" : "";
    words.push_back(fmt::format("--set {0}{1}={2}{0}", quote, key, value));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

std::string advised_seconds(const Report& report) {
  return report.pause ? format_pause(report.pause->likely_s) : format_seconds(report.time_s);
}

std::string advised_gain(const Report& report, const Report& baseline) {
  const double speedup = seconds_to_shorten(baseline) / seconds_to_shorten(report);
  if (seconds_to_shorten(report) == 0) return "moves nothing";
  if (speedup >= 1.5) return fmt::format("{:.{}f}x as fast", speedup, speedup < 10 ? 1 : 0);
  if (speedup > 1.005)
    return fmt::format("{:.0f}% shorter", std::max(1.0, 100 * (1 - 1 / speedup)));
  return fmt::format("moves {} less", format_bytes(static_cast<double>(baseline.needed_bytes -
                                                                       report.needed_bytes)));
}

}  // namespace

Json to_json(const Advice& advice) {
  Json results = Json::array();
  for (const auto& [change, report] : advice.results) {
    Json& result = results.emplace_back(to_json(report));
    for (const auto& [key, value] : change.set) result["set"][key] = Json::parse(value);
    result["advice"] = change.words;
    result["arguments"] = set_arguments(change);
    result["gain_s"] = seconds_to_shorten(advice.baseline) - seconds_to_shorten(report);
  }
  return {{"baseline", to_json(advice.baseline)},
          {"results", std::move(results)},
          {"notes", advice.notes},
          {"weighed", advice.weighed},
          {"simulated", advice.simulated}};
}

std::string to_text(const Advice& advice) {
  const Report& baseline = advice.baseline;
  const auto& pause = baseline.pause;
  std::string text = fmt::format(
      "{}: {}{}.\n\n", printable(baseline.scenario),
      pause ? fmt::format("the pause with {} is about {}, predicted", printable(pause->stack),
                          format_pause_range(pause->low_s, pause->likely_s, pause->high_s))
            : fmt::format("the transfer alone takes {}, {}", advised_seconds(baseline),
                          baseline.origin),
      baseline.fits ? "" : ", and DOES NOT FIT");
  std::vector<std::vector<std::string>> rows{{pause ? "pause" : "time", "gain"}};
  for (const auto& [change, report] : advice.results) {
    rows.push_back({advised_seconds(report), advised_gain(report, baseline),
                    fmt::format("{}{}: {}", change.words, report.fits ? "" : " (DOES NOT FIT)",
                                set_arguments(change))});
  }
  text +=
      advice.results.empty() ? "No change was found that shortens it.\n" : format_table(rows, 2);
  text += fmt::format("\nChanges weighed: {}; simulated: {}.\n", advice.weighed, advice.simulated);
  for (const std::string& note : advice.notes) text += note + '\n';
  return text;
}

}  // namespace restitch
