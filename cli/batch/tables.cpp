#include "cli/batch/tables.hpp"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "batch/report.html.hpp"
#include "cli/batch/store.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/unicode.hpp"
#include "restitch/report/pause_text.hpp"

namespace restitch::cli {
namespace {

constexpr std::array csv_keys{"strategy",
                              "verified",
                              "time_s",
                              "floor_s",
                              "ratio_to_floor",
                              "needed_bytes",
                              "network_bytes",
                              "nvlink_bytes",
                              "peak_extra_bytes",
                              "operations",
                              "parameters",
                              "tensors",
                              "algbw_bytes_per_s",
                              "busbw_bytes_per_s",
                              "bottleneck",
                              "error",
                              "file"};

/// Columns that came later stand last, so that the others keep their places.
constexpr std::array<std::pair<const char*, const char*>, 5> csv_last_columns{
    {{"fits", "/fits"},
     {"effective_floor_s", "/effective_floor_s"},
     {"pause_low_s", "/pause/low_s"},
     {"pause_likely_s", "/pause/likely_s"},
     {"pause_high_s", "/pause/high_s"}}};

struct NumberColumn {
  const char* key;
  const char* title;
  std::string (*format)(double);
};

constexpr std::array<NumberColumn, 6> html_numbers{{
    {"time_s", "Time", format_seconds},
    {"floor_s", "Floor", format_seconds},
    {"ratio_to_floor", "Time / floor", [](double ratio) { return fmt::format("{:.2f}", ratio); }},
    {"network_bytes", "Network", format_bytes},
    {"nvlink_bytes", "NVLink", format_bytes},
    {"peak_extra_bytes", "Extra memory", format_bytes},
}};

constexpr std::string_view rows_marker = "<!-- rows -->";

Json member_or_null(const Json& object, const std::string& key) {
  return object.contains(key) ? object.at(key) : Json();
}

std::string status_word(const Json& result) {
  return result.contains("error") ? "error" : problem_of(result).empty() ? "ok" : "unmet";
}

std::string settings_of(const Json& result) {
  const auto settings = result.value("settings", std::vector<std::string>());
  return fmt::format("{}", fmt::join(settings, "; "));
}

/// RFC 4180. An apostrophe keeps a spreadsheet from evaluating text that opens like a formula.
std::string csv_field(const Json& value) {
  std::string text = printable_lines(plain_text(value));
  const auto first = text.find_first_not_of(" \n");
  if (value.is_string() && first != std::string::npos &&
      std::string_view("=+-@").find(text[first]) != std::string_view::npos) {
    text.insert(0, 1, '\'');
  }
  if (text.find_first_of(",;\"\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string html_text(std::string_view text) {
  static const std::map<char, std::string> entities{
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}};
  std::string escaped;
  for (const char c : printable(text))
    escaped += entities.contains(c) ? entities.at(c) : std::string(1, c);
  return escaped;
}

/// What a swept value such as "2 GiB" sorts and is plotted by.
std::optional<double> magnitude_of(const std::string& text) {
  const auto bytes = [](std::string_view size) { return static_cast<double>(parse_bytes(size)); };
  for (const auto parse : {parse_number, +bytes, parse_rate, parse_seconds}) {
    try {
      return parse(text);
    } catch (const InputError&) {
      continue;
    }
  }
  return std::nullopt;
}

std::string html_cell(const std::string& text, std::optional<double> number = {}) {
  return fmt::format("<td{}>{}</td>", number ? fmt::format(R"( data-n="{}")", *number) : "",
                     html_text(text));
}

}  // namespace

std::string problem_of(const Json& result) {
  if (result.contains("error")) return result.at("error").get<std::string>();
  const auto unmet = result.at("unmet_expectations").get<std::vector<std::string>>();
  return fmt::format("{}", fmt::join(unmet, "; "));
}

std::string plain_text(const Json& value) {
  return value.is_null() ? "" : value.is_string() ? value.get<std::string>() : json_line(value);
}

std::string csv_head(const std::vector<std::string>& swept) {
  std::string line = "scenario";
  for (const std::string& key : swept) line += "," + csv_field(key);
  line += fmt::format(",status,{},unmet_expectations,settings", fmt::join(csv_keys, ","));
  for (const auto& [title, pointer] : csv_last_columns) line += fmt::format(",{}", title);
  return line + '\n';
}

std::string csv_row(const std::vector<std::string>& swept, const Json& result) {
  std::string line = csv_field(result.at("scenario"));
  for (const std::string& key : swept)
    line += "," + csv_field(member_or_null(result.at("point"), key));
  line += "," + status_word(result);
  for (const char* key : csv_keys) line += "," + csv_field(member_or_null(result, key));
  line += "," + csv_field(result.contains("error") ? "" : problem_of(result));
  line += "," + csv_field(settings_of(result));
  for (const auto& [title, pointer] : csv_last_columns)
    line += "," + csv_field(result.value(Json::json_pointer(pointer), Json()));
  return line + '\n';
}

std::string html_head(const std::vector<std::string>& swept) {
  std::string text(report_html.substr(0, report_html.find(rows_marker)));
  const auto column = [&](std::string_view role, std::string_view title) {
    text += fmt::format(R"(<th data-role="{}"><button>{}</button></th>)", role, html_text(title));
  };
  text += "<thead><tr>";
  column("scenario", "Scenario");
  for (const std::string& key : swept) column("swept", key);
  column("status", "Status");
  column("strategy", "Strategy");
  for (const NumberColumn& number : html_numbers) column(number.key, number.title);
  column("pause_s", "Pause");
  column("fits", "Fits");
  column("remark", "Bottleneck or problem");
  return text + "</tr></thead>\n<tbody>\n";
}

std::string html_row(const std::vector<std::string>& swept, const Json& result) {
  const std::string settings = result.contains("settings") ? " with " + settings_of(result) : "";
  std::string text = fmt::format(R"(<tr class="{}" title="{}">)", status_word(result),
                                 html_text(plain_text(result.at("file")) + settings));
  text += html_cell(plain_text(result.at("scenario")) + settings);
  for (const std::string& key : swept) {
    const Json& point = result.at("point");
    const std::string value = !point.contains(key)      ? ""
                              : point.at(key).is_null() ? "null"
                                                        : plain_text(point.at(key));
    text += html_cell(value, value.empty() ? std::nullopt : magnitude_of(value));
  }
  text += html_cell(status_word(result));
  text += html_cell(plain_text(member_or_null(result, "strategy")));
  for (const NumberColumn& column : html_numbers) {
    const Json value = member_or_null(result, column.key);
    text += value.is_null() ? html_cell("")
                            : html_cell(column.format(value.get<double>()), value.get<double>());
  }
  const Json pause = member_or_null(result, "pause");
  text += pause.is_null() ? html_cell("")
                          : html_cell(format_pause_range(pause.at("low_s"), pause.at("likely_s"),
                                                         pause.at("high_s")),
                                      pause.at("likely_s").get<double>());
  const Json fits = member_or_null(result, "fits");
  text += html_cell(fits.is_null() ? "" : fits.get<bool>() ? "yes" : "DOES NOT FIT");
  const std::string problem = problem_of(result);
  return text + html_cell(problem.empty() ? plain_text(result.at("bottleneck")) : problem) +
         "</tr>\n";
}

std::string html_tail(Index pending) {
  return fmt::format(R"(</tbody><tfoot data-pending="{}"></tfoot>{})", pending,
                     report_html.substr(report_html.find(rows_marker) + rows_marker.size()));
}

}  // namespace restitch::cli
