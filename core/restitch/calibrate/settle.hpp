#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "restitch/calibrate/fit.hpp"
#include "restitch/document/node.hpp"

// Decides which constants of a cluster some runs show, and changes only those. The largest sizes
// of a run show one rate, and its smallest sizes show the latencies that make up most of their
// time.
namespace restitch {

/// The rows of one run, by ascending size.
using RunSamples = std::vector<Sample>;
using SettledKeys = std::set<std::string>;

/// Below this size, latencies hide the rates.
inline constexpr Index least_rate_bytes = Index{16} << 20;

/// Whether a cluster section has a key.
bool is_given(const Node& section, std::string_view dotted_key);

/// The logarithm of predicted over measured, at the largest sizes.
double large_error(const RunSamples& run);

// The samples point to `cluster`. Keys in `given` stay as they are. Both return the keys that the
// runs show, whether or not they moved.

/// `scatter` is what a run may differ from the model by though its constants are right: a misfit
/// much smaller than that moves little, and a much larger one is made good in full. An efficiency
/// may come out above 1, for a faster link than the cluster's.
SettledKeys settle_rates(Cluster& cluster, std::span<const RunSamples> runs, const Node& given,
                         double scatter);
/// Takes only runs whose largest sizes are explained, so that no latency stands in for a rate.
SettledKeys settle_latencies(Cluster& cluster, std::span<const RunSamples> runs, const Node& given);

}  // namespace restitch
