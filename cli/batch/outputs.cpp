#include "cli/batch/outputs.hpp"

#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>
#include <ostream>
#include <span>
#include <utility>

#include "cli/batch/tables.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/unicode.hpp"

namespace restitch::cli {
namespace {

constexpr std::size_t failures_listed = 10;
constexpr std::array output_names{"results.json", "results.csv", "report.html"};

std::vector<std::string> all_swept_keys(const std::vector<Listing>& listings) {
  std::vector<std::string> keys;
  for (const Listing& listing : listings) {
    for (const std::string& key : listing.swept) {
      if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    }
  }
  return keys;
}

void tally(const Json& result, Merged& merged) {
  const std::string problem = problem_of(result);
  ++(problem.empty() ? merged.passed : merged.failed);
  if (!result.value("fits", true)) ++merged.too_large;
  if (problem.empty() || merged.failures.size() == failures_listed) return;
  std::string label = plain_text(result.at("scenario"));
  for (const auto& entry : result.at("point").items())
    label += fmt::format(", {}={}", entry.key(), plain_text(entry.value()));
  merged.failures.push_back(printable(fmt::format("{}: {}", label, problem)));
}

/// Writes the JSON document of results, and shows each to `visit`. Returns how many are pending.
Index write_results(const std::vector<Listing>& listings, const Store& store,
                    const std::function<void(std::string_view)>& write,
                    const std::function<void(const Listing&, const Json&)>& visit) {
  write(R"({"format": "restitch-results", "version": 1, "results": [)");
  std::string separator = "\n";
  Index pending = 0;
  for (const Listing& listing : listings) {
    for (const std::string& key : listing.keys) {
      std::optional<Json> result = store.find(key);
      if (!result) {
        ++pending;
        continue;
      }
      (*result)["file"] = listing.file;
      if (!listing.settings.empty()) (*result)["settings"] = listing.settings;
      write(std::exchange(separator, ",\n") + json_line(*result));
      visit(listing, *result);
    }
  }
  write(fmt::format("\n], \"pending\": {}}}\n", pending));
  return pending;
}

/// The first `own` listings are this batch's.
Merged merge_into(const std::vector<Listing>& listings, std::size_t own, const Store& store,
                  std::ostream& json, std::ostream& csv, std::ostream& html) {
  const std::vector<std::string> swept = all_swept_keys(listings);
  csv << csv_head(swept);
  html << html_head(swept);
  Merged merged;
  const auto add_rows = [&](const Listing& listing, const Json& result) {
    csv << csv_row(swept, result);
    html << html_row(swept, result);
    if (&listing < listings.data() + own) return tally(result, merged);
    ++merged.kept;
  };
  html << html_tail(
      write_results(listings, store, [&](std::string_view text) { json << text; }, add_rows));
  for (const Listing& listing : std::span(listings).first(own))
    merged.pending += std::ssize(listing.keys);
  merged.pending -= merged.passed + merged.failed;
  return merged;
}

/// Where drafts have names, a batch that got SIGKILL while it merged leaves them behind.
void remove_old_drafts(const std::filesystem::path& output) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(output, ignored)) {
    if (entry.path().extension() == ".part" &&
        std::ranges::count(output_names, entry.path().stem().stem().string()) > 0) {
      std::filesystem::remove(entry.path(), ignored);
    }
  }
}

}  // namespace

void check_outputs(const Sources& sources, const Store& store,
                   const std::filesystem::path& output) {
  const auto exists = [&](const char* name) {
    std::error_code error;
    return std::filesystem::exists(output / name, error);
  };
  if (std::ranges::none_of(output_names, exists)) return;
  listings_of(sources, store);
  for (const char* name : output_names) note_output(output / name);
}

Merged write_outputs(const Sources& sources, const std::vector<Listing>& own, const Store& store,
                     const std::filesystem::path& output) {
  Merged merged;
  store.exclusively([&](bool locked) {
    if (locked) remove_old_drafts(output);
    std::vector<Listing> all = update_index(sources, own, store);
    all.insert(all.begin(), own.begin(), own.end());
    write_atomically(output / "results.json", [&](std::ostream& json) {
      write_atomically(output / "results.csv", [&](std::ostream& csv) {
        write_atomically(output / "report.html", [&](std::ostream& html) {
          merged = merge_into(all, own.size(), store, json, csv, html);
        });
      });
    });
  });
  return merged;
}

void print_results(const std::vector<Listing>& listings, const Store& store) {
  write_results(listings, store, print, [](const Listing&, const Json&) {});
}

}  // namespace restitch::cli
