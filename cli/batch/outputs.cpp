#include "cli/batch/outputs.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "cli/batch/tables.hpp"
#include "restitch/base/files.hpp"

namespace restitch::cli {
namespace {

constexpr std::size_t failures_listed = 10;

std::vector<std::string> all_swept_keys(const Sources& sources) {
  std::vector<std::string> keys;
  for (const Source& source : sources.all) {
    for (const std::string& key : source.swept_keys()) {
      if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    }
  }
  return keys;
}

void tally(const Json& result, Merged& merged) {
  const std::string problem = problem_of(result);
  ++(problem.empty() ? merged.passed : merged.failed);
  if (problem.empty() || merged.failures.size() == failures_listed) return;
  std::string label = plain_text(result.at("scenario"));
  for (const auto& entry : result.at("point").items())
    label += fmt::format(", {}={}", entry.key(), plain_text(entry.value()));
  merged.failures.push_back(fmt::format("{}: {}", label, problem));
}

Merged merge_into(const Sources& sources, const Store& store, std::ostream& json, std::ostream& csv,
                  std::ostream& html) {
  const std::vector<std::string> swept = all_swept_keys(sources);
  json << R"({"format": "restitch-results", "version": 1, "results": [)";
  csv << csv_head(swept);
  html << html_head(swept);
  Merged merged;
  for (const Source& source : sources.all) {
    for (Index point = 0; point < source.points(); ++point) {
      std::optional<Json> result = store.find(store.key(source, point));
      if (!result) {
        ++merged.pending;
        continue;
      }
      (*result)["file"] = Json::parse(json_line(source.file.string()));
      json << (merged.passed + merged.failed == 0 ? "\n" : ",\n") << json_line(*result);
      csv << csv_row(swept, *result);
      html << html_row(swept, *result);
      tally(*result, merged);
    }
  }
  json << "\n], \"pending\": " << merged.pending << "}\n";
  html << html_tail(merged.pending);
  return merged;
}

/// A batch that was killed while it merged leaves the drafts of `write_atomically` behind.
void remove_drafts(const std::filesystem::path& output) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(output, ignored)) {
    const std::filesystem::path name = entry.path().stem().stem();
    if (entry.path().extension() == ".part" &&
        (name == "results.json" || name == "results.csv" || name == "report.html")) {
      std::filesystem::remove(entry.path(), ignored);
    }
  }
}

}  // namespace

Merged write_outputs(const Sources& sources, const Store& store,
                     const std::filesystem::path& output) {
  Merged merged;
  store.exclusively([&](bool locked) {
    if (locked) remove_drafts(output);
    write_atomically(output / "results.json", [&](std::ostream& json) {
      write_atomically(output / "results.csv", [&](std::ostream& csv) {
        write_atomically(output / "report.html", [&](std::ostream& html) {
          merged = merge_into(sources, store, json, csv, html);
        });
      });
    });
  });
  return merged;
}

}  // namespace restitch::cli
