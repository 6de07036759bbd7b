#pragma once

#include <string>
#include <vector>

#include "cli/batch/store.hpp"

// Which points of the store an output folder lists. The store keeps this in its file `index`, so
// that one batch leaves the results of others in place.
namespace restitch::cli {

/// The points of one source, as it was last run with these settings.
struct Listing {
  std::string file;  // as it was given
  std::vector<std::string> settings;
  /// Its origin, absolute and relative to the store: either the store or the whole project may
  /// move.
  std::vector<std::string> origins;
  std::vector<std::string> swept;
  std::vector<std::string> keys;
};

/// Reads every file that a point names.
std::vector<Listing> listings_of(const Sources& sources, const Store& store);

/// Saves `own` in the index, and returns what the index holds of other batches. A listing with the
/// same settings goes if its source is among `sources` or has left one of their folders. Call it
/// within `Store::exclusively`. Throws InputError.
std::vector<Listing> update_index(const Sources& sources, const std::vector<Listing>& own,
                                  const Store& store);

}  // namespace restitch::cli
