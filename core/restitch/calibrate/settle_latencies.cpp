#include <algorithm>
#include <cmath>

#include "restitch/calibrate/settle.hpp"

namespace restitch {
namespace {

/// A run shows a latency that makes up this share of the time of an empty call.
constexpr double least_latency_share = 1.0 / 3;

/// Whether the run has sizes so small that their time is not the wires' rate alone.
bool shows_latencies(const RunSamples& run) {
  const Sample& first = run.front();
  const Sample& last = run.back();
  if (first.call.bytes > 1 << 20) return false;
  if (last.call.bytes < least_rate_bytes) return true;
  return std::abs(large_error(run)) < 0.15 &&
         first.seconds / first.call.bytes > 1.5 * last.seconds / last.call.bytes;
}

double share_of_empty_call(double& latency, const Sample& sample) {
  NcclCall call = sample.call;
  call.bytes = 0;
  call.load = {.peers = call.load.peers, .nic_peers = call.load.nic_peers};
  constexpr double step = 0.01;
  const double kept = latency;
  const double before = predict_nccl(*sample.cluster, call).seconds;
  latency *= 1 + step;
  const double after = predict_nccl(*sample.cluster, call).seconds;
  latency = kept;
  return (after / before - 1) / step;
}

}  // namespace

SettledKeys settle_latencies(Cluster& cluster, std::span<const RunSamples> runs,
                             const Node& given) {
  // What differs between sites may move freely. What belongs to NCCL or the GPU moves reluctantly.
  constexpr double site_pull = 0.1;
  constexpr double gpu_pull = 0.5;
  SettledKeys settled;
  for (const bool inside : {true, false}) {
    std::vector<Unknown> unknowns;
    std::vector<Sample> samples;
    const auto add = [&](const std::string& key, double& value, double pull) {
      if (is_given(given, key) || !std::isnormal(value)) return;
      if (settled.insert(key).second) unknowns.push_back({key, {&value}, unlimited, pull});
    };
    for (const RunSamples& run : runs) {
      if ((run.back().call.domains == 1) != inside || !shows_latencies(run)) continue;
      const auto shows = [&](double& latency) {
        return std::isnormal(latency) &&
               share_of_empty_call(latency, run.front()) >= least_latency_share;
      };
      // A run across domains whose NICs it does not show would pin their delay on the launch.
      if (!inside && !shows(cluster.nic.latency)) continue;
      if (!inside) add("nic.latency", cluster.nic.latency, site_pull);
      if (shows(cluster.host.per_bucket)) add("host.per_bucket", cluster.host.per_bucket, gpu_pull);
      if (inside && shows(cluster.nvlink.latency))
        add("nvlink.latency", cluster.nvlink.latency, gpu_pull);
      if (inside && run.back().call.bytes >= least_rate_bytes)
        add("nccl.ramp", cluster.nccl.ramp, gpu_pull);
      samples.insert(samples.end(), run.begin(), run.end());
    }
    if (!unknowns.empty()) fit(unknowns, samples);
  }
  return settled;
}

}  // namespace restitch
