#include "cli/batch/listing.hpp"

#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "restitch/base/files.hpp"

namespace restitch::cli {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Listing, file, settings, origins, swept, keys)

namespace {

namespace fs = std::filesystem;

constexpr int index_version = 1;

/// JSON holds only UTF-8, so names are compared as it would give them back.
std::string as_stored(const std::string& name) { return Json::parse(json_line(name)); }

Listing empty_listing(const fs::path& file, const fs::path& origin,
                      const std::vector<std::string>& settings, const Store& store) {
  return {as_stored(file),
          settings,
          {origin, origin.lexically_relative(fs::canonical(store.folder()))}};
}

/// Tells which listings a batch takes the place of.
class Claim {
 public:
  Claim(const Sources& sources, const Store& store)
      : sources_(sources), store_(fs::canonical(store.folder())) {
    for (const Source& source : sources.all) origins_.insert(as_stored(source.origin));
  }

  [[nodiscard]] bool covers(const Listing& listing) const {
    const auto place = [&](const std::string& origin) {
      return (store_ / origin).lexically_normal();
    };
    const auto is_source = [&](const std::string& origin) {
      return origins_.contains(as_stored(place(origin)));
    };
    const auto exists = [&](const std::string& origin) {
      std::error_code error;
      return fs::exists(place(origin), error);
    };
    const auto was_searched = [&](const std::string& origin) {
      return std::ranges::any_of(sources_.folders, [&](const fs::path& folder) {
        return place(origin).string().starts_with((folder / "").string());
      });
    };
    return json_line(listing.settings) == json_line(sources_.settings) &&
           (std::ranges::any_of(listing.origins, is_source) ||
            (std::ranges::any_of(listing.origins, was_searched) &&
             std::ranges::none_of(listing.origins, exists)));
  }

 private:
  const Sources& sources_;
  fs::path store_;
  std::set<std::string> origins_;
};

/// Nothing where the index is absent or damaged.
std::optional<std::vector<Listing>> read_index(const fs::path& file) {
  try {
    const auto index = nlohmann::json::parse(std::ifstream(file));
    if (index.at("version").get<int>() > index_version) {
      throw InputError(
          fmt::format("{}: a newer Restitch wrote this; use that one, or another output folder",
                      file.string()));
    }
    return index.at("sources").get<std::vector<Listing>>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

/// Without an index, results.json tells what the folder holds. Its paths are taken from the working
/// directory, and a result that states no settings may have had this batch's.
std::vector<Listing> adopt_results(const Sources& sources, const Claim& claim,
                                   const Store& store) try {
  const Json document =
      Json::parse(std::ifstream(store.folder().parent_path() / "results.json"), nullptr, false);
  if (!document.contains("results") || !document.contains("format") ||
      document.at("format") != "restitch-results") {
    return {};
  }
  std::vector<Listing> listings;
  for (const Json& result : document.at("results")) {
    const std::string file = result.at("file");
    Listing listing =
        empty_listing(file, origin_of(file), result.value("settings", sources.settings), store);
    if (claim.covers(listing)) continue;
    if (!result.contains("settings")) listing.settings.clear();
    for (const auto& value : result.at("point").items()) listing.swept.push_back(value.key());
    if (listings.empty() || listings.back().file != file ||
        listings.back().settings != listing.settings) {
      listings.push_back(std::move(listing));
    }
    listings.back().keys.push_back(store.adopt(result));
  }
  return listings;
} catch (const Json::exception& error) {
  throw InputError(fmt::format("{}: its results cannot be kept: {}; move the file away",
                               (store.folder().parent_path() / "results.json").string(),
                               error.what()));
}

}  // namespace

std::vector<Listing> listings_of(const Sources& sources, const Store& store) {
  std::vector<Listing> listings;
  for (const Source& source : sources.all) {
    Listing& listing =
        listings.emplace_back(empty_listing(source.file, source.origin, sources.settings, store));
    listing.swept = source.swept_keys();
    for (Index point = 0; point < source.points(); ++point)
      listing.keys.push_back(store.key(source, point));
  }
  return listings;
}

std::vector<Listing> update_index(const Sources& sources, const std::vector<Listing>& own,
                                  const Store& store) {
  const fs::path file = store.folder() / "index";
  const Claim claim(sources, store);
  std::optional<std::vector<Listing>> others = read_index(file);
  if (!others) others = adopt_results(sources, claim, store);
  std::erase_if(*others, [&](const Listing& listing) { return claim.covers(listing); });
  nlohmann::json all = own;
  for (const Listing& listing : *others) all.push_back(listing);
  const nlohmann::json index{
      {"format", "restitch-batch-index"}, {"version", index_version}, {"sources", std::move(all)}};
  write_atomically(file, index.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
  return std::move(*others);
}

}  // namespace restitch::cli
