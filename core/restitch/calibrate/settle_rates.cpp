#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "restitch/base/quantity.hpp"
#include "restitch/calibrate/settle.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

// Errors and changes are natural logarithms, so 0.1 is about 10%.

/// A run shows a rate if its time follows at least this share of a change in it.
constexpr double least_response = 0.4;
/// And if the rate can bring the run this near.
constexpr double near_enough = 0.07;
/// NCCL's algorithms differ between sites by at most this much. Beyond it, a wire differs.
constexpr double software_range = 0.3;
constexpr double least_wire_change = -6.5;
constexpr double most_wire_change = 1.5;  // two generations of links

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// A rate, and how far it may move.
struct FittedRate {
  std::string key;
  std::vector<double*> fields;  // all change by the same factor
  double least = 0;
  double most = 0;

  void scale(double factor) const {
    for (double* field : fields) *field *= factor;
  }

  /// The run's error, were the rate changed.
  [[nodiscard]] double error_after(double change, const RunSamples& run) const {
    std::vector<double> kept;
    kept.reserve(fields.size());
    for (const double* field : fields) kept.push_back(*field);
    scale(std::exp(change));
    const double error = large_error(run);
    for (std::size_t i = 0; i < fields.size(); ++i) *fields[i] = kept[i];
    return error;
  }

  [[nodiscard]] double response(double change, const RunSamples& run) const {
    constexpr double step = 0.01;
    return (error_after(change - step, run) - error_after(change, run)) / step;
  }

  /// The change that explains the run, unless the run does not show this rate.
  [[nodiscard]] std::optional<double> change_for(const RunSamples& run) const {
    // Where another limit takes over, the change ends at the point where that happens.
    constexpr double margin = 0.002;
    const double target =
        std::min(std::max(0.0, error_after(most, run) + margin), error_after(least, run) - margin);
    if (std::abs(target) > near_enough) return std::nullopt;
    double low = least;
    double high = most;
    while (high - low > 1e-4) {
      const double middle = (low + high) / 2;
      (error_after(middle, run) > target ? low : high) = middle;
    }
    return response(high, run) >= least_response || response(high + 0.01, run) >= least_response
               ? std::optional(high)
               : std::nullopt;
  }
};

class RateSettler {
 public:
  RateSettler(std::span<const RunSamples> runs, const Node& given, double scatter)
      : given_(given), scatter_(scatter) {
    for (const RunSamples& run : runs) {
      if (run.back().call.bytes >= least_rate_bytes) open_.push_back(&run);
    }
  }

  /// Sets a rate that is still open by the open runs that `may_show` it and do. They are used up.
  void settle(const FittedRate& rate, const std::function<bool(const RunSamples&)>& may_show) {
    if (settled_.contains(rate.key) || is_given(given_, rate.key)) return;
    std::vector<double> changes;
    std::vector<double> errors;
    std::erase_if(open_, [&](const RunSamples* run) {
      const std::optional<double> change = may_show(*run) ? rate.change_for(*run) : std::nullopt;
      if (!change) return false;
      changes.push_back(*change);
      errors.push_back(large_error(*run));
      return true;
    });
    if (changes.empty()) return;
    settled_.insert(rate.key);
    const double evidence = std::pow(median_of(errors), 2) * errors.size();
    if (evidence == 0) return;
    const double change = median_of(changes) * evidence / (evidence + scatter_ * scatter_);
    if (std::abs(change) < 0.002) return;
    rate.scale(std::exp(change));
    for (double* field : rate.fields) {
      if (*field != unlimited) *field = parse_number(fmt::format("{:.4g}", *field));
    }
  }

  SettledKeys settled() && { return std::move(settled_); }

 private:
  const Node& given_;
  double scatter_;
  std::vector<const RunSamples*> open_;
  SettledKeys settled_;
};

FittedRate wire_rate(const std::string& name, Wire& wire, const Node& given, bool with_pairs) {
  FittedRate rate{
      name + ".efficiency",
      {&wire.efficiency},
      least_wire_change,
      is_given(given, name + ".bandwidth") ? -std::log(wire.efficiency) : most_wire_change};
  if (with_pairs && !is_given(given, name + ".pair_rate")) rate.fields.push_back(&wire.pair_rate);
  return rate;
}

FittedRate software_efficiency(const std::string& key, double& value) {
  return {key, {&value}, -software_range, std::min(software_range, -std::log(value))};
}

bool is_inside(const RunSamples& run) { return run.back().call.domains == 1; }
bool has_many_peers(const RunSamples& run) { return run.back().call.load.peers > 1; }
bool has_one_peer(const RunSamples& run) { return run.back().call.load.peers == 1; }
bool uses_switch(const RunSamples& run) {
  return predict_nccl(*run.back().cluster, run.back().call).algorithm.starts_with("NVLS");
}

/// Only runs within one domain speak of NVLink. A ring shows the wire itself. The other algorithms
/// show their own efficiency, unless they are further off than that can explain.
void settle_domain(RateSettler& settler, Cluster& cluster, const Node& given) {
  NcclCosts& nccl = cluster.nccl;
  FittedRate nvlink = wire_rate("nvlink", cluster.nvlink, given, true);
  settler.settle(nvlink, [](const RunSamples& run) {
    return is_inside(run) && !has_many_peers(run) && !uses_switch(run);
  });
  settler.settle(nvlink, [](const RunSamples& run) {
    return is_inside(run) && std::abs(large_error(run)) > software_range;
  });
  const auto in_switch = [](const RunSamples& run) { return is_inside(run) && uses_switch(run); };
  FittedRate nvls = software_efficiency("nccl.nvls_efficiency", nccl.nvls_efficiency);
  if (nccl.nvls_rate != unlimited && !is_given(given, "nccl.nvls_rate")) {
    settler.settle({"nccl.nvls_rate", {&nccl.nvls_rate}, -software_range, software_range},
                   in_switch);
    nvls.fields.push_back(&nccl.nvls_rate);  // a much faster run has to lift both limits
  }
  settler.settle(nvls, in_switch);
  settler.settle(software_efficiency("nccl.all_to_all_efficiency", nccl.all_to_all_efficiency),
                 [](const RunSamples& run) { return is_inside(run) && has_many_peers(run); });
  // What is left is too near to stand for a faster generation of links.
  nvlink.most = -std::log(cluster.nvlink.efficiency);
  settler.settle(nvlink, [](const RunSamples& run) {
    return is_inside(run) && std::abs(large_error(run)) > near_enough;
  });
}

/// Only runs across domains speak of the NICs.
void settle_network(RateSettler& settler, Cluster& cluster, const Node& given) {
  const FittedRate nic = wire_rate("nic", cluster.nic, given, false);
  // The many NICs of a rack are nearly idle in an all-reduce, so it takes a gross miss to blame
  // them.
  const auto loads_nics = [&](const RunSamples& run) {
    return !is_inside(run) && (nic.response(0, run) > 0.02 || large_error(run) < -0.4);
  };
  settler.settle(nic, [&](const RunSamples& run) {
    return loads_nics(run) && !is_point_to_point(run.back().call.op);
  });
  settler.settle(nic,
                 [&](const RunSamples& run) { return loads_nics(run) && has_many_peers(run); });

  const auto is_pairs = [](const RunSamples& run) { return !is_inside(run) && has_one_peer(run); };
  // No factor changes an absent cap, so it starts at the rate of a GPU's NICs.
  double& pair_rate = cluster.nic.pair_rate;
  const bool uncapped = pair_rate == unlimited;
  const double port_rate = cluster.nic.bandwidth * cluster.nic.efficiency *
                           std::max(1, cluster.nics_per_node / cluster.gpus_per_node);
  if (uncapped) pair_rate = port_rate;
  settler.settle({"nic.pair_rate", {&pair_rate}, least_wire_change, most_wire_change}, is_pairs);
  if (uncapped && pair_rate >= port_rate) pair_rate = unlimited;
  settler.settle(wire_rate("nic", cluster.nic, given, true), is_pairs);

  settler.settle(software_efficiency("nccl.tree_efficiency", cluster.nccl.tree_efficiency),
                 [](const RunSamples& run) { return !is_inside(run); });
}

}  // namespace

bool is_given(const Node& section, std::string_view dotted_key) {
  const std::size_t dot = dotted_key.find('.');
  const Node* node = section.find(dotted_key.substr(0, dot));
  return node != nullptr &&
         (dot == std::string_view::npos || is_given(*node, dotted_key.substr(dot + 1)));
}

double large_error(const RunSamples& run) {
  std::vector<double> errors;
  for (const Sample& sample : run) {
    if (sample.call.bytes * 4.1 >= run.back().call.bytes)
      errors.push_back(std::log1p(sample.error()));
  }
  // Of two rows, neither can outvote the other, and the larger is the steadier.
  return errors.size() < 3 ? errors.back() : median_of(errors);
}

SettledKeys settle_rates(Cluster& cluster, std::span<const RunSamples> runs, const Node& given,
                         double scatter) {
  RateSettler settler(runs, given, scatter);
  settle_domain(settler, cluster, given);
  settle_network(settler, cluster, given);
  return std::move(settler).settled();
}

}  // namespace restitch
