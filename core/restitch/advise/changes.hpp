#pragma once

#include <string>
#include <vector>

#include "restitch/demand/job.hpp"

// The changes to a scenario that `advise` weighs.
namespace restitch {

struct Change {
  std::string words;  // "quantise on the source"
  /// Dotted keys and their values as JSON, for `--set`.
  std::vector<std::pair<std::string, std::string>> set;
};

/// Changes that exclude each other.
using Alternatives = std::vector<Change>;

/// The most promising first.
Alternatives seating_changes(const Job& job);

/// Every combination of values for the keys, such as "target.tp", legal or not. Throws InputError
/// for a key that is no degree.
Alternatives degree_changes(const Job& job, const std::vector<std::string>& keys);

Alternatives stack_changes(const Job& job);

/// Those of the quantising side, the bucket, the cap and the strategy that bear on this job.
std::vector<Alternatives> option_changes(const Job& job);

}  // namespace restitch
