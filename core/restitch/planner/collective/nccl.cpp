#include "restitch/planner/collective/nccl.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "restitch/base/error.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

// LL and LL128 send flags among the data: 4 bytes in 8, and 8 in 128.
constexpr double ll_payload = 0.5;
constexpr double ll128_payload = 120.0 / 128;
// NCCL opens another LL channel for about this many bytes a rank, up to two for each NIC.
constexpr double ll_channel_bytes = 8192;
constexpr double channels_per_nic = 2;
// An LL128 hop over an LL hop, rounded from the tables of NCCL's tuning.cc.
constexpr double ll128_nvlink_hop = 2;
constexpr double ll128_nic_hop = 1.5;

/// Seconds and rates of one protocol on one cluster. The NIC rate is that of a whole domain.
struct Protocol {
  const char* name = "";
  double startup = 0;
  double nvlink_hop = 0;
  double nic_hop = 0;
  double nvlink_rate = 0;
  double nic_rate = 0;
  double ramp = 0;
  double proxy_hop = 0;
};

struct Estimate {
  const char* algorithm = "";
  const char* protocol = "";
  double seconds = unlimited;
  double network_bytes = 0;
  double nvlink_bytes = 0;
};

class NcclModel {
 public:
  NcclModel(const Cluster& cluster, const NcclCall& call)
      : cluster_(cluster), costs_(cluster.nccl), call_(call), size_(call.bytes) {}

  [[nodiscard]] Estimate best() const {
    if (call_.ranks == 1) return {"local copy", "", cluster_.host.per_bucket + copy(size_)};
    if (is_point_to_point(call_.op)) return send_recv();
    Estimate best;
    const auto consider = [&](const Estimate& other) {
      if (other.seconds < best.seconds) best = other;
    };
    for (const Protocol& protocol : {simple(), ll128(), ll()}) {
      consider(ring(protocol));
      if (call_.op == CollectiveOp::all_reduce && call_.domains > 1) consider(tree(protocol));
    }
    if (nvls_obstacle() == nullptr) consider(nvls());
    return best;
  }

  /// Null where there is none.
  [[nodiscard]] const char* nvls_obstacle() const {
    using enum CollectiveOp;
    if (!cluster_.in_switch_reduction) return "this cluster's NVLink switches do not reduce";
    if (call_.op != all_reduce && call_.op != reduce_scatter && call_.op != all_gather) {
      return "it serves all_reduce, reduce_scatter, all_gather and barrier only";
    }
    if (call_.op != all_reduce && call_.domains > 1) {
      return "only an all_reduce can span several NVLink domains";
    }
    if (call_.widest_domain == 1) return "no two ranks share an NVLink switch";
    if (!call_.switch_can_reduce) return "the switch cannot apply this reduce op to this dtype";
    return nullptr;
  }

  /// Every GPU offers all of its input to the switch, and in an all-reduce sends out its finished
  /// part as well. A tree joins the domains.
  [[nodiscard]] Estimate nvls() const {
    const Protocol protocol = simple();
    const double finished = call_.op == CollectiveOp::all_reduce ? size_ : 0;
    const double link_seconds =
        (size_ + finished / call_.widest_domain) / (protocol.nvlink_rate * costs_.nvls_efficiency);
    // The thread blocks that feed the switch also pass the data between domains, once or twice.
    const double feed_rate =
        costs_.nvls_rate * std::pow(costs_.tree_efficiency, std::min(call_.domains - 1, 2));
    const double nvlink = std::max(link_seconds, size_ / feed_rate);
    const double latency = call_.widest_domain * costs_.nvls_hop * cluster_.nvlink.latency +
                           2 * tree_depth() * protocol.nic_hop;
    return {call_.domains > 1 ? "NVLS tree" : "NVLS", protocol.name,
            protocol.startup + latency + flow(protocol, nvlink, tree_nic_seconds(protocol)),
            2 * size_ * (call_.domains - 1), size_ * call_.ranks + finished * call_.domains};
  }

 private:
  [[nodiscard]] Protocol ll() const {
    const double nic = call_.nic_bandwidth * cluster_.nic.efficiency;
    const double channels =
        std::clamp(size_ / (call_.ranks * ll_channel_bytes), 1.0, channels_per_nic * call_.nics);
    return {.name = "LL",
            .startup = cluster_.host.per_bucket,
            .nvlink_hop = cluster_.nvlink.latency,
            .nic_hop = cluster_.nic.latency,
            .nvlink_rate = nvlink_rate() * std::min(ll_payload, costs_.ll_efficiency),
            .nic_rate = call_.domains == 1
                            ? unlimited
                            : std::min(nic * ll_payload, channels * costs_.ll_nic_rate)};
  }

  [[nodiscard]] Protocol ll128() const {
    return {.name = "LL128",
            .startup = cluster_.host.per_bucket + costs_.ll128_startup,
            .nvlink_hop = cluster_.nvlink.latency * ll128_nvlink_hop,
            .nic_hop = cluster_.nic.latency * ll128_nic_hop,
            .nvlink_rate = nvlink_rate() * std::min(ll128_payload, costs_.ll128_efficiency),
            .nic_rate = call_.nic_bandwidth * cluster_.nic.efficiency * ll128_payload,
            .proxy_hop = costs_.proxy_hop};
  }

  [[nodiscard]] Protocol simple() const {
    return {.name = "Simple",
            .startup = cluster_.host.per_bucket + costs_.simple_startup,
            .nvlink_hop = cluster_.nvlink.latency * costs_.simple_nvlink_hop,
            .nic_hop = cluster_.nic.latency * costs_.simple_nic_hop,
            .nvlink_rate = nvlink_rate(),
            .nic_rate = call_.nic_bandwidth * cluster_.nic.efficiency,
            .ramp = costs_.ramp,
            .proxy_hop = costs_.proxy_hop};
  }

  [[nodiscard]] Estimate ring(const Protocol& protocol) const {
    const bool chain = has_root(call_.op);
    const int laps = call_.op == CollectiveOp::all_reduce ? 2 : 1;
    const double per_link = size_ * bus_factor(call_.op, call_.ranks);
    const int inner_links = call_.ranks - call_.domains;
    const double inner_hop =
        call_.domains == 1 ? protocol.nvlink_hop
                           : std::max(protocol.nvlink_hop, protocol.nic_hop * protocol.proxy_hop);
    const double latency =
        laps * (inner_links * inner_hop + (call_.domains - 1) * protocol.nic_hop);
    // The last step of a ring only copies a block to the output.
    const double nvlink = (inner_links > 0 ? per_link * inner_share() / protocol.nvlink_rate : 0) +
                          (chain ? 0 : copy(size_ / call_.ranks));
    const double moving = flow(protocol, nvlink, per_link / protocol.nic_rate);
    // A chain has to fill first. In a ring, slices in flight hide much of each other's latency.
    const double seconds = chain ? latency + moving : std::hypot(latency, moving);
    const int links = call_.ranks - (chain ? 1 : 0);
    const int nic_links = call_.domains == 1 ? 0 : links - inner_links;
    return {"ring", protocol.name, protocol.startup + seconds, per_link * nic_links,
            per_link * (links - nic_links)};
  }

  /// A chain through each domain and a double binary tree between them, up and then down.
  [[nodiscard]] Estimate tree(const Protocol& protocol) const {
    const int chain = call_.widest_domain - 1;
    const double latency = 2 * (chain * protocol.nvlink_hop + tree_depth() * protocol.nic_hop);
    const double nvlink =
        chain > 0 ? 2 * size_ / (protocol.nvlink_rate * costs_.tree_efficiency) : 0;
    return {"tree", protocol.name,
            protocol.startup + latency + flow(protocol, nvlink, tree_nic_seconds(protocol)),
            2 * size_ * (call_.domains - 1), 2 * size_ * (call_.ranks - call_.domains)};
  }

  [[nodiscard]] Estimate send_recv() const {
    const SendRecvLoad& load = call_.load;
    const Protocol protocol = simple();
    const double crowding = load.peers > 1 ? costs_.all_to_all_efficiency : 1;
    const auto seconds_on = [&](const Wire& wire, double nominal_seconds, double message) {
      return std::max(nominal_seconds / (wire.efficiency * crowding), message / wire.pair_rate);
    };
    const double latency = load.nic_peers == 0
                               ? cluster_.nvlink.latency
                               : protocol.nic_hop + load.nic_peers * costs_.per_nic_peer;
    const double moving =
        flow(protocol,
             seconds_on(cluster_.nvlink, load.nvlink_seconds, load.nvlink_message / crowding) +
                 copy(load.own_message),
             seconds_on(cluster_.nic, load.nic_seconds, load.nic_message));
    return {"send/recv", "",
            cluster_.host.per_bucket + load.peers * cluster_.host.per_message + latency + moving,
            static_cast<double>(load.network_bytes), static_cast<double>(load.nvlink_bytes)};
  }

  /// In a mesh, rings in different orders use the links to all other ranks of the domain, and no
  /// link to a GPU outside the call.
  [[nodiscard]] double nvlink_rate() const {
    const Wire& wire = cluster_.nvlink;
    return std::min(wire.bandwidth * wire.efficiency, mesh_peers() * wire.pair_rate);
  }

  [[nodiscard]] int mesh_peers() const {
    return std::max(1, std::min(call_.widest_domain, call_.narrowest_domain) - 1);
  }

  /// Rings through several meshes leave each by every GPU in turn, so a GPU's NIC takes as much of
  /// its traffic as one of its links.
  [[nodiscard]] double inner_share() const {
    if (call_.domains == 1 || cluster_.nvlink.pair_rate == unlimited) return 1;
    return mesh_peers() / (mesh_peers() + 1.0);
  }

  [[nodiscard]] double copy(double bytes) const {
    return 2 * bytes / (cluster_.memory_bandwidth * costs_.copy_efficiency);
  }

  [[nodiscard]] int tree_depth() const { return std::bit_width(call_.domains - 1U); }

  /// Two domains only swap halves and sums. From three on, each sends all of the data twice.
  [[nodiscard]] double tree_nic_seconds(const Protocol& protocol) const {
    if (call_.domains <= 2) return size_ / protocol.nic_rate;
    return 2 * size_ / (protocol.nic_rate * costs_.tree_efficiency);
  }

  /// NVLink and NICs work as one pipeline with small buffers. The slower sets the pace, and the
  /// nearer the other is to it, the more often they stall each other.
  [[nodiscard]] double flow(const Protocol& protocol, double nvlink, double nic) const {
    nvlink += std::sqrt(protocol.ramp * nvlink);
    const auto [faster, slower] = std::minmax(nvlink, nic);
    if (faster == 0 || costs_.stall == 0) return slower;
    return slower * std::pow(1 + std::pow(faster / slower, 1 / costs_.stall), costs_.stall);
  }

  const Cluster& cluster_;
  const NcclCosts& costs_;
  const NcclCall& call_;
  double size_;
};

LibraryCall to_library_call(const Estimate& estimate) {
  std::string name = estimate.algorithm;
  if (*estimate.protocol != '\0') name.append(", ").append(estimate.protocol);
  return {name, estimate.seconds, std::llround(estimate.network_bytes),
          std::llround(estimate.nvlink_bytes)};
}

}  // namespace

LibraryCall predict_nccl(const Cluster& cluster, const NcclCall& call) {
  return to_library_call(NcclModel(cluster, call).best());
}

LibraryCall predict_nvls(const Cluster& cluster, const NcclCall& call) {
  const NcclModel model(cluster, call);
  if (const char* obstacle = model.nvls_obstacle()) throw NotApplicable(obstacle);
  return to_library_call(model.nvls());
}

}  // namespace restitch
