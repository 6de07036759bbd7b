#include "gui/data/results.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>

#include "gui/data/difference.hpp"
#include "restitch/base/quantity.hpp"

namespace restitch::gui {
namespace {

constexpr std::size_t most_axes = 6;  // more have no room as columns

using Label = std::pair<std::string, std::string>;  // an axis' key, and a level

std::string level_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  std::string text = value.dump();
  std::erase(text, '"');
  return text;
}

std::optional<double> quantity_of(const std::string& text) {
  const auto bytes = [](std::string_view size) { return static_cast<double>(parse_bytes(size)); };
  for (const auto parse : {parse_number, +bytes, parse_rate, parse_seconds}) {
    try {
      return parse(text);
    } catch (const InputError&) {
      continue;  // another kind of quantity, or none
    }
  }
  return std::nullopt;
}

Result read_result(const Json& json, std::vector<Label>& labels) {
  Result result{.scenario = json.value("scenario", ""), .file = json.value("file", "")};
  labels.emplace_back("scenario", result.scenario);
  for (const Json& setting : json.value("settings", Json::array())) {
    const auto text = setting.get<std::string>();
    const std::size_t equals = text.find('=');
    result.settings.push_back({text.substr(0, equals), text.substr(equals + 1)});
    labels.emplace_back(brief_key(result.settings.back().key), result.settings.back().value);
  }
  for (const char* member : {"point", "set"}) {
    if (!json.contains(member)) continue;
    for (const auto& entry : json.at(member).items()) {
      result.settings.push_back({entry.key(), entry.value().dump()});
      labels.emplace_back(brief_key(entry.key()), level_text(entry.value()));
    }
  }
  if (json.contains("strategy")) labels.emplace_back("strategy", json.at("strategy"));
  if (json.contains("advice")) labels = {{"change", json.at("advice")}};
  result.error = json.value("error", json.value("skipped", ""));
  if (result.error.starts_with("-:"))  // the name of standard input
    result.error.erase(0, result.error.find(' ') + 1);
  if (result.failed()) return result;
  result.time_s = json.at("time_s");
  result.floor_s = json.at("floor_s");
  result.extra_bytes = json.at("peak_extra_bytes");
  result.total_bytes = json.value("peak_total_bytes", 0.0);
  result.fits = json.value("fits", result.total_bytes <= json.value("gpu_memory_bytes", unlimited));
  if (json.contains("pause")) result.pause_s = json.at("pause").at("likely_s");
  const Json unmet = json.value("unmet_expectations", Json::array());
  result.unmet = !unmet.empty();
  result.remark = result.unmet ? unmet.front().get<std::string>() : json.value("bottleneck", "");
  return result;
}

/// `texts` has one for each row.
void add_axis(Results& results, const std::string& key, const std::vector<std::string>& texts) {
  Axis axis{key};
  std::map<std::string, int> places;
  for (const std::string& text : texts) {
    if (places.try_emplace(text).second) axis.levels.push_back(text);
  }
  std::map<std::string, double> sizes;
  for (const std::string& text : axis.levels) {
    const std::optional<double> size = text.empty() ? -unlimited : quantity_of(text);
    if (!size) break;
    sizes[text] = *size;
  }
  if (sizes.size() == axis.levels.size())
    std::ranges::stable_sort(axis.levels, {}, [&](const std::string& text) { return sizes[text]; });
  for (int i = 0; i < std::ssize(axis.levels); ++i) places[axis.levels[i]] = i;
  for (std::size_t row = 0; row < texts.size(); ++row)
    results.rows[row].levels.push_back(places[texts[row]]);
  results.axes.push_back(std::move(axis));
}

void add_axes(Results& results, const std::vector<std::vector<Label>>& labels) {
  std::vector<std::string> keys;
  std::map<std::string, std::vector<std::string>> columns;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    for (const auto& [key, level] : labels[row]) {
      const auto [column, fresh] = columns.try_emplace(key, labels.size());
      if (fresh) keys.push_back(key);
      if (key != "strategy" || column->second[row].empty()) column->second[row] = level;
    }
  }
  if (results.advice) {
    std::vector<std::string>& changes = columns.try_emplace("change", labels.size()).first->second;
    changes.front() = "as it is now";
    return add_axis(results, "change", changes);
  }
  std::erase_if(keys, [&](const std::string& key) {
    // A point that failed does not name its strategy.
    const std::vector<std::string>& texts = columns[key];
    const std::string& any = *std::ranges::max_element(texts);
    return std::ranges::all_of(texts, [&](const std::string& text) {
      return text == any || (text.empty() && key == "strategy");
    });
  });
  if (keys.empty()) keys = {"scenario"};
  if (keys.size() <= most_axes) {
    for (const std::string& key : keys) add_axis(results, key, columns[key]);
    return;
  }
  std::vector<std::string> joined(labels.size());
  for (std::size_t row = 0; row < labels.size(); ++row) {
    for (const std::string& key : keys) {
      if (columns[key][row].empty()) continue;
      joined[row].append(joined[row].empty() ? "" : ", ").append(key + ' ' + columns[key][row]);
    }
  }
  add_axis(results, "point", joined);
}

void add_summary(Results& results) {
  const auto pauses = [](const Result& row) { return row.failed() || row.pause_s > 0; };
  results.failed = static_cast<int>(std::ranges::count_if(results.rows, &Result::failed));
  results.misfits = static_cast<int>(std::ranges::count(results.rows, false, &Result::fits));
  if (std::ranges::all_of(results.rows, pauses) && results.failed < std::ssize(results.rows))
    results.goal = Measure::pause;
  for (const int row : results.sorted(results.column_of(results.goal), false)) {
    if (results.rows[row].failed() || !results.rows[row].fits) continue;
    results.best = row;
    break;
  }
}

}  // namespace

double measure_of(const Result& result, Measure measure) {
  const double ratio = result.floor_s > 0 ? result.time_s / result.floor_s : 0;
  return std::array{result.pause_s, result.time_s, ratio, result.extra_bytes,
                    result.total_bytes}[static_cast<int>(measure)];
}

std::vector<int> Results::sorted(int column, bool descending) const {
  const int measure = column - static_cast<int>(axes.size());
  std::vector<std::pair<double, int>> keyed;
  keyed.reserve(rows.size());
  for (const Result& row : rows) {
    const double key = measure < 0 ? row.levels[column] : measure_of(row, Measure(measure));
    keyed.emplace_back(row.failed() ? unlimited : descending ? -key : key, keyed.size());
  }
  std::sort(keyed.begin(), keyed.end());
  std::vector<int> order;
  order.reserve(keyed.size());
  for (const auto& [key, row] : keyed) order.push_back(row);
  return order;
}

bool is_results(std::string_view text) {
  const std::size_t open = text.find_first_not_of(" \t\n");
  if (open == std::string_view::npos || text[open] != '{') return false;
  const std::size_t key = text.find('"');
  const std::string_view head = key == std::string_view::npos ? "" : text.substr(key, 200);
  return head.starts_with("\"results\"") || head.starts_with("\"baseline\"") ||
         head.find("\"restitch-results\"") != std::string_view::npos;
}

ResultsPtr parse_results(std::string_view text, const std::string& origin) {
  auto results = std::make_shared<Results>();
  std::vector<std::vector<Label>> labels;
  try {
    const Json json = Json::parse(text);
    if (json.value("version", 1) != 1)
      throw InputError(origin + ": these results are of a newer version; update Restitch");
    const auto add = [&](const Json& row) {
      results->rows.push_back(read_result(row, labels.emplace_back()));
      if (results->origin.empty()) results->origin = row.value("origin", "");
    };
    results->advice = json.contains("baseline");
    results->pending = json.value("pending", 0);
    results->notes = json.value("notes", results->notes);
    if (results->advice) add(json.at("baseline"));
    for (const Json& row : json.at("results")) add(row);
  } catch (const Json::exception& error) {
    throw InputError(origin + ": these results are damaged: " + error.what());
  }
  if (results->rows.empty()) throw InputError(origin + ": there are no results in it yet");
  add_axes(*results, labels);
  add_summary(*results);
  return results;
}

}  // namespace restitch::gui
