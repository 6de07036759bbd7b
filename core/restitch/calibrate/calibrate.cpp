#include "restitch/calibrate/calibrate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "restitch/base/quantity.hpp"
#include "restitch/calibrate/run_shape.hpp"
#include "restitch/calibrate/settle.hpp"
#include "restitch/calibrate/starting_cluster.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

constexpr double acceptable_error = 0.1;
constexpr double acceptable_median = 0.25;
/// About what runs of different shapes on one healthy cluster differ from the model by.
constexpr double run_scatter = 0.06;

/// They point to `cluster`.
RunSamples samples_of(const LogRun& run, Collective collective, const Cluster& cluster) {
  Cluster sized = cluster;
  sized.nodes = std::max(sized.nodes, sized.node_of(std::ranges::max(collective.ranks)) + 1);
  for (const NicFault& fault : sized.faults) sized.nodes = std::max(sized.nodes, fault.node + 1);
  const Topology topology(sized);
  std::vector<LogRow> rows = run.rows;
  std::ranges::stable_sort(rows, {}, &LogRow::bytes);
  RunSamples samples;
  for (const LogRow& row : rows) {
    collective.bytes = row.bytes;
    collective.dtype = row.dtype;
    collective.reduce = row.reduce;
    collective.root = collective.ranks[row.root % collective.ranks.size()];
    samples.push_back({&cluster, describe_call(topology, collective), row.seconds});
  }
  return samples;
}

/// Rates and latencies each take a part of the middle sizes, so they are set in turn. The rates
/// always set out from the start's values, and only the last turn weighs a misfit against scatter.
SettledKeys settle_constants(Cluster& cluster, std::span<const RunSamples> runs,
                             const Node& given) {
  const Cluster start = cluster;
  const auto copy_latencies = [&](const Cluster& from) {
    cluster.nvlink.latency = from.nvlink.latency;
    cluster.nic.latency = from.nic.latency;
    cluster.host.per_bucket = from.host.per_bucket;
    cluster.nccl.ramp = from.nccl.ramp;
  };
  SettledKeys settled;
  for (int turn = 0; turn < 3; ++turn) {
    settle_rates(cluster, runs, given, 0);
    if (turn > 0) copy_latencies(start);
    settled = settle_latencies(cluster, runs, given);
    copy_latencies(std::exchange(cluster, start));
  }
  settled.merge(settle_rates(cluster, runs, given, run_scatter));
  return settled;
}

/// Link generations double, so a link faster than its preset is taken for a later one.
void settle_bandwidth(Wire& wire, std::string_view name, std::vector<std::string>& notes) {
  constexpr double noise = 1.03;
  const double nominal = wire.bandwidth;
  for (; wire.efficiency > noise; wire.efficiency /= 2) wire.bandwidth *= 2;
  wire.efficiency = std::clamp(wire.efficiency, 0.001, 1.0);
  if (wire.bandwidth > nominal) {
    notes.push_back(fmt::format("The logs are faster than {} allows, so {}.bandwidth is now {}.",
                                format_rate(nominal), name, format_rate(wire.bandwidth)));
  }
}

/// Every constant that logs can settle, with the run that does.
std::vector<Guess> settling_runs(const Cluster& cluster) {
  const std::string two = cluster.nodes_per_domain > 1 ? "two racks" : "two nodes";
  const std::string large = ", up to 4 GiB";
  const std::string sweep = ", from 8 B to 1 GiB";
  std::vector<Guess> all{
      {"nvlink.efficiency", "all_gather_perf on one node" + large},
      {"nvlink.latency", "all_reduce_perf on one node" + sweep},
      {"nic.efficiency",
       (cluster.nodes_per_domain > 1 ? "alltoall_perf on " : "all_gather_perf on ") + two + large},
      {"nic.latency", "all_reduce_perf on one GPU in each of " + two + sweep},
      {"nic.pair_rate", "sendrecv_perf on " + two + large},
      {"host.per_bucket", "all_reduce_perf on two GPUs of a node" + sweep},
      {"nccl.ramp", "all_reduce_perf on one node" + sweep},
      {"nccl.all_to_all_efficiency", "alltoall_perf and all_gather_perf on one node" + large}};
  if (cluster.in_switch_reduction) {
    all.push_back({cluster.nccl.nvls_rate == unlimited ? "nccl.nvls_efficiency" : "nccl.nvls_rate",
                   "all_reduce_perf on 8 GPUs of one switch" + large});
  }
  // Otherwise NCCL's large all-reduce is a ring, or the switch's links set its pace.
  if (cluster.in_switch_reduction ? cluster.nccl.nvls_rate != unlimited
                                  : cluster.nvlink.pair_rate == unlimited) {
    all.push_back({"nccl.tree_efficiency", "all_reduce_perf on " + two + large});
  }
  return all;
}

/// Whether the run is bound by NICs that would then deliver less than half of their rate. The fit
/// follows such a run, but it has no explanation for it.
bool starves_nics(const RunSamples& run, Cluster cluster) {
  if (cluster.nic.efficiency >= 0.5) return false;
  cluster.nic.efficiency = 1;
  return predict_nccl(cluster, run.back().call).seconds < 0.7 * run.back().seconds;
}

/// Why the run stays unexplained, or nothing.
std::string complaint_about(const CalibratedRun& run, const RunSamples& samples,
                            const Cluster& cluster) {
  if (std::abs(run.after.largest) > acceptable_error && run.largest_bytes >= least_rate_bytes) {
    return fmt::format(
        "its largest size is still off by {:.0f}%. The runs disagree with each other, with the "
        "preset or with the keys given",
        100 * std::abs(run.after.largest));
  }
  if (starves_nics(samples, cluster)) {
    return fmt::format(
        "it gets {:.0f}% of the NICs' rate, and nic.efficiency now says so. The NICs may be fewer "
        "or "
        "slower than assumed, or the fabric oversubscribed",
        100 * cluster.nic.efficiency);
  }
  if (run.after.median <= acceptable_median) return "";
  return fmt::format("its smaller sizes are off, by {:.0f}% in the median of all rows",
                     100 * run.after.median);
}

void add_network_notes(std::span<const RunSamples> runs, const Node& given, Calibration& result) {
  const Cluster& cluster = result.after;
  if (std::ranges::all_of(runs, [](const RunSamples& run) { return run[0].call.domains == 1; })) {
    result.notes.emplace_back("No run crosses the network, so the NICs are not calibrated.");
    return;
  }
  if (!is_given(given, "nic.per_node") || !is_given(given, "nic.bandwidth")) {
    result.notes.push_back(fmt::format(
        "Logs do not name their NICs. The fit takes {} of {} in a node; if that is wrong, give "
        "cluster.nic.per_node and cluster.nic.bandwidth with --set.",
        cluster.nics_per_node, format_rate(cluster.nic.bandwidth)));
  }
  if (cluster.nodes_per_domain > 1 && !is_given(given, "nodes_per_domain")) {
    result.notes.push_back(fmt::format(
        "Logs do not name their racks. The fit fills each with {} nodes; if the runs used fewer, "
        "give cluster.nodes_per_domain with --set.",
        cluster.nodes_per_domain));
  }
}

RunError error_of(const RunSamples& samples) {
  return {median_error(samples), samples.back().error()};
}

}  // namespace

Calibration calibrate(std::span<const LogRun> runs, const Node& given) {
  Calibration result;
  result.before = starting_cluster(runs, given, result.notes);
  Cluster& cluster = result.after = result.before;
  std::vector<Collective> collectives;
  std::vector<RunSamples> samples;
  for (const LogRun& run : runs) {
    const Collective& collective =
        collectives.emplace_back(collective_of(run, cluster, result.notes));
    samples.push_back(samples_of(run, collective, cluster));
    result.runs.push_back({.origin = run.origin,
                           .op = collective.op,
                           .ranks = static_cast<int>(collective.ranks.size()),
                           .nodes = cluster.node_of(std::ranges::max(collective.ranks)) + 1,
                           .rows = std::ssize(run.rows),
                           .largest_bytes = samples.back().back().call.bytes,
                           .before = error_of(samples.back())});
  }

  const SettledKeys settled = settle_constants(cluster, samples, given);
  settle_bandwidth(cluster.nvlink, "nvlink", result.notes);
  settle_bandwidth(cluster.nic, "nic", result.notes);
  result.settled.assign(settled.begin(), settled.end());
  for (const Guess& guess : settling_runs(cluster)) {
    if (!settled.contains(guess.key) && !is_given(given, guess.key))
      result.guesses.push_back(guess);
  }

  if (!runs.empty()) add_network_notes(samples, given, result);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const RunSamples fitted =
        samples_of(runs[i], collectives[i], cluster);  // bandwidths may differ
    CalibratedRun& run = result.runs[i];
    run.after = error_of(fitted);
    const std::string complaint = complaint_about(run, fitted, cluster);
    run.explained = complaint.empty();
    if (!run.explained)
      result.notes.push_back(fmt::format("{} stays unexplained: {}.", run.origin, complaint));
  }
  return result;
}

}  // namespace restitch
