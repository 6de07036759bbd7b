#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/batch/listing.hpp"

namespace restitch::cli {

/// How the points of one batch stand.
struct Merged {
  Index passed = 0;
  Index failed = 0;
  Index too_large = 0;                // whose plans do not fit their GPUs, which is no failure
  Index pending = 0;                  // of the shards that have not finished
  std::vector<std::string> failures;  // the first few, for people
  Index kept = 0;                     // results of other batches in the folder
};

/// Throws InputError if a file that `write_outputs` would replace is read by the batch or a point.
void check_outputs(const Sources& sources, const Store& store, const std::filesystem::path& output);

/// Writes results.json, results.csv and report.html from every finished point, holding one at a
/// time: those of `own` in their order, and then those of other batches.
Merged write_outputs(const Sources& sources, const std::vector<Listing>& own, const Store& store,
                     const std::filesystem::path& output);

/// Prints the document of results.json, for these listings alone.
void print_results(const std::vector<Listing>& listings, const Store& store);

}  // namespace restitch::cli
