#include "restitch/calibrate/calibrate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "restitch/base/limits.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/calibrate/fit.hpp"
#include "restitch/scenario/sections.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

constexpr double acceptable_error = 0.1;
/// An efficiency may be fitted up to this, and is then turned into a faster link.
constexpr double most_speedup = 16;

bool is_given(const Node& section, std::string_view dotted_key) {
  const Node* node = &section;
  for (const std::string& key : split(dotted_key, '.')) {
    if (node != nullptr) node = node->find(key);
  }
  return node != nullptr;
}

/// Empty for a GPU that has none.
std::string preset_of_gpu(const std::string& gpu) {
  for (const char* name : {"gb200-nvl72", "h200", "h100", "a100"}) {
    if (to_lower(gpu).find(split(name, '-').front()) != std::string::npos) return name;
  }
  return "";
}

struct Seat {
  int node = 0;
  int gpu = 0;
};

std::vector<Seat> seats_of(const LogRun& run) {
  std::map<std::string, Seat> next;
  std::vector<Seat> seats;
  for (const std::string& host : run.hosts) {
    Seat& seat = next.try_emplace(host, Seat{static_cast<int>(next.size())}).first->second;
    seats.push_back({seat.node, seat.gpu++});
  }
  return seats;
}

Cluster starting_cluster(std::span<const LogRun> runs, Node section,
                         std::vector<std::string>& notes) {
  const LogRun* named = nullptr;
  int widest = 0;
  for (const LogRun& run : runs) {
    for (const Seat seat : seats_of(run)) widest = std::max(widest, seat.gpu + 1);
    if (run.gpu.empty()) continue;
    if (named != nullptr && preset_of_gpu(run.gpu) != preset_of_gpu(named->gpu)) {
      throw InputError(fmt::format("{} ran on {}, but {} on {}; calibrate one cluster at a time",
                                   named->origin, named->gpu, run.origin, run.gpu));
    }
    named = &run;
  }
  if (!is_given(section, "preset") && !is_given(section, "from")) {
    const std::string preset = named != nullptr ? preset_of_gpu(named->gpu) : "";
    if (preset.empty()) {
      notes.emplace_back(
          "No preset matches the logs' GPU, so the fit starts from h100; choose "
          "another with --set cluster.preset=NAME.");
    }
    section.set("preset", scalar_node(preset.empty() ? "h100" : preset));
  }
  if (widest > 0 && !is_given(section, "gpus_per_node")) {
    section.set("gpus_per_node", scalar_node(std::to_string(widest)));
  }
  return read_cluster(section, {});
}

/// Each node's ranks take its first GPUs.
std::vector<Rank> ranks_of_run(const LogRun& run, const Cluster& cluster) {
  std::vector<Rank> ranks;
  for (const Seat seat : seats_of(run)) {
    if (seat.gpu >= cluster.gpus_per_node || (cluster.nodes > 0 && seat.node >= cluster.nodes) ||
        Index{seat.node + 1} * cluster.gpus_per_node > limits::ranks) {
      throw InputError(
          fmt::format("{}: the run has more GPUs or nodes than the cluster given", run.origin));
    }
    ranks.push_back(seat.node * cluster.gpus_per_node + seat.gpu);
  }
  for (Rank rank = 0; run.hosts.empty() && rank < cluster.gpus(); ++rank) ranks.push_back(rank);
  if (ranks.empty()) {
    throw InputError(
        fmt::format("{}: the log lists no devices; give the run's shape with --set "
                    "cluster.nodes=N --set cluster.gpus_per_node=G",
                    run.origin));
  }
  if (ranks.size() == 1) {
    throw InputError(fmt::format("{}: a run on one GPU says nothing about links", run.origin));
  }
  return ranks;
}

/// The two bandwidth columns betray a wrong --op or a wrong number of ranks.
void check_bus_factor(const LogRun& run, int ranks) {
  const LogRow& row = *std::ranges::max_element(run.rows, {}, &LogRow::algorithm_bandwidth);
  const double expected = row.algorithm_bandwidth * bus_factor(*run.op, ranks);
  constexpr double last_digits = 0.02e9;
  if (std::abs(row.bus_bandwidth - expected) > last_digits + 0.002 * expected) {
    throw InputError(fmt::format(
        "{}: busbw is {:.3f} times algbw, but {} on {} ranks would give {:.3f}; check --op",
        run.origin, row.bus_bandwidth / row.algorithm_bandwidth, name_of(*run.op), ranks,
        bus_factor(*run.op, ranks)));
  }
}

/// By ascending size. They point to `cluster`.
std::vector<Sample> samples_of(const LogRun& run, const Cluster& cluster) {
  if (run.op == CollectiveOp::all_to_all_v || run.op == CollectiveOp::barrier) {
    throw InputError(fmt::format("{}: the rows of a log do not say what {} moves", run.origin,
                                 name_of(*run.op)));
  }
  Collective collective{.op = *run.op, .ranks = ranks_of_run(run, cluster)};
  check_bus_factor(run, static_cast<int>(collective.ranks.size()));
  Cluster sized = cluster;
  sized.nodes = std::max(sized.nodes, sized.node_of(std::ranges::max(collective.ranks)) + 1);
  for (const NicFault& fault : sized.faults) sized.nodes = std::max(sized.nodes, fault.node + 1);
  const Topology topology(sized);
  std::vector<LogRow> rows = run.rows;
  std::ranges::stable_sort(rows, {}, &LogRow::bytes);
  std::vector<Sample> samples;
  for (const LogRow& row : rows) {
    collective.bytes = row.bytes;
    collective.dtype = row.dtype;
    collective.reduce = row.reduce;
    collective.root = collective.ranks[row.root % collective.ranks.size()];
    // The largest sizes show the links; the many small ones mostly repeat each other.
    const double weight = row.bytes * 4 >= rows.back().bytes ? 4 : 0.5;
    samples.push_back({&cluster, describe_call(topology, collective), row.seconds, weight});
  }
  return samples;
}

std::vector<Unknown> calibration_unknowns(Cluster& cluster, const Node& given, bool nvlink_alone) {
  const auto most = [&](std::string_view key) { return is_given(given, key) ? 1 : most_speedup; };
  // What differs between sites may move freely. What belongs to NCCL or the GPU moves reluctantly.
  constexpr double site = 0.1;
  constexpr double gpu = 0.5;
  const double nvlink = nvlink_alone ? gpu : 10 * gpu;  // unseen, it is trusted the more
  NcclCosts& nccl = cluster.nccl;
  std::vector<Unknown> unknowns{
      {"nvlink.efficiency", {&cluster.nvlink.efficiency}, most("nvlink.bandwidth"), nvlink},
      {"nvlink.latency", {&cluster.nvlink.latency}, unlimited, gpu},
      {"nic.efficiency", {&cluster.nic.efficiency}, most("nic.bandwidth"), site},
      {"nic.latency", {&cluster.nic.latency}, unlimited, site},
      {"nic.pair_rate", {&cluster.nic.pair_rate}, unlimited, gpu},
      {"host.per_bucket", {&cluster.host.per_bucket}, unlimited, gpu},
      {"nccl.ramp", {&nccl.ramp}, unlimited, nvlink},
      {"nccl.all_to_all_efficiency", {&nccl.all_to_all_efficiency}, 1, nvlink},
      {"nccl.tree_efficiency", {&nccl.tree_efficiency}, 1, gpu},
      {"nccl.nvls_efficiency", {&nccl.nvls_efficiency}, 1, gpu},
  };
  std::erase_if(unknowns, [&](const Unknown& unknown) {
    return is_given(given, unknown.key) || !std::isnormal(*unknown.fields.front());
  });
  return unknowns;
}

/// A cap that does not bind has no slope for the fit to follow, so it starts where it binds.
void guess_pair_rate(Cluster& cluster, std::span<const Sample> samples) {
  double fastest = 0;
  for (const Sample& sample : samples) {
    if (sample.call.op != CollectiveOp::send_recv) continue;
    fastest = std::max(fastest, sample.call.load.nic_message / sample.seconds);
  }
  if (fastest > 0) cluster.nic.pair_rate = fastest;
}

/// A run on several nodes cannot tell slow NVLink from slow NICs, and networks differ far more than
/// GPUs do. So runs within a domain go first, then the NICs answer for the others, and only what is
/// left is shared out.
void fit_in_stages(std::span<const Unknown> unknowns, std::span<const Sample> samples) {
  std::vector<Sample> inside;
  std::vector<Sample> across;
  for (const Sample& sample : samples)
    (sample.call.domains == 1 ? inside : across).push_back(sample);
  std::vector<Unknown> of_nics;
  std::ranges::copy_if(unknowns, std::back_inserter(of_nics),
                       [](const Unknown& unknown) { return unknown.key.starts_with("nic."); });
  fit(unknowns, inside);
  fit(of_nics, across);
  fit(unknowns, samples);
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

RunError error_of_run(const LogRun& run, const Cluster& cluster) {
  const std::vector<Sample> samples = samples_of(run, cluster);
  return {median_error(samples), samples.back().error()};
}

}  // namespace

Calibration calibrate(std::span<const LogRun> runs, const Node& given) {
  Calibration result;
  result.before = starting_cluster(runs, given, result.notes);
  Cluster& cluster = result.after = result.before;
  std::vector<Sample> samples;
  for (const LogRun& run : runs)
    std::ranges::move(samples_of(run, cluster), std::back_inserter(samples));

  if (!is_given(given, "nic.pair_rate")) guess_pair_rate(cluster, samples);
  const auto inside =
      std::ranges::count(samples, 1, [](const Sample& sample) { return sample.call.domains; });
  fit_in_stages(calibration_unknowns(cluster, given, inside > 0), samples);
  settle_bandwidth(cluster.nvlink, "nvlink", result.notes);
  settle_bandwidth(cluster.nic, "nic", result.notes);

  if (inside == std::ssize(samples)) {
    result.notes.emplace_back("No run crosses the network, so the NICs are not calibrated.");
  } else if (!is_given(given, "nic.per_node") || !is_given(given, "nic.bandwidth")) {
    result.notes.push_back(fmt::format(
        "Logs do not name their NICs. The fit takes {} of {} in a node; if that is wrong, give "
        "cluster.nic.per_node and cluster.nic.bandwidth with --set.",
        cluster.nics_per_node, format_rate(cluster.nic.bandwidth)));
  }
  for (const LogRun& run : runs) {
    const std::vector<Rank> ranks = ranks_of_run(run, cluster);
    const CalibratedRun& row = result.runs.emplace_back(
        CalibratedRun{.origin = run.origin,
                      .op = *run.op,
                      .ranks = static_cast<int>(ranks.size()),
                      .nodes = cluster.node_of(std::ranges::max(ranks)) + 1,
                      .rows = std::ssize(run.rows),
                      .largest_bytes = std::ranges::max(run.rows, {}, &LogRow::bytes).bytes,
                      .before = error_of_run(run, result.before),
                      .after = error_of_run(run, cluster)});
    if (std::abs(row.after.largest) > acceptable_error) {
      result.notes.push_back(fmt::format(
          "The largest size of {} is still off by {:.0f}%: the runs disagree with each other or "
          "with the keys given.",
          run.origin, 100 * std::abs(row.after.largest)));
    }
  }
  return result;
}

}  // namespace restitch
