#pragma once

#include <unordered_map>
#include <vector>

#include "restitch/demand/job.hpp"
#include "restitch/planner/auto/tuning.hpp"

namespace restitch {

/// What it costs to put one more chunk on a link: next to nothing while the link has time to spare,
/// about 1 when it is busy until `horizon`, and steeply more beyond. A dead link costs infinity.
class LinkPrices {
 public:
  LinkPrices(const Job& job, Index chunk_bytes, const Tuning& tuning);

  /// `steepness` is the exponent with which a price grows near the horizon.
  void set_horizon(double horizon, double steepness);
  /// Negative bytes take a load off again.
  void load(Rank from, Rank to, Index bytes);

  [[nodiscard]] double nvlink(Rank rank, Direction direction) const {
    return prices_[Topology::nvlink(rank, direction)];
  }
  [[nodiscard]] double nic(Rank rank, Direction direction) const {
    const LinkId link = nic_of_[2 * rank + static_cast<int>(direction)];
    return link < 0 ? unlimited : prices_[link];
  }
  /// What a transfer costs beyond its two ports: a thin spine, and the rate cap of the pair.
  [[nodiscard]] double between(Rank from, Rank to) const;

  /// The time that the busiest link or pair of ranks needs.
  [[nodiscard]] double busiest_seconds() const;

 private:
  [[nodiscard]] double price(double busy, double rate) const;
  void reprice(LinkId link);
  [[nodiscard]] double pair_cap(Rank from, Rank to) const;

  const Topology& topology_;
  double chunk_bytes_;
  double nvlink_share_;  // of its rate that NVLink is priced at
  double horizon_ = 1;
  double steepness_ = 1;
  bool only_ports_;             // nothing but ports can limit a transfer
  std::vector<LinkId> nic_of_;  // by rank and direction; -1 where the rank may not use it
  std::vector<double> busy_;
  std::vector<double> prices_;
  std::unordered_map<Index, double> pair_busy_;
  mutable std::vector<LinkId> route_;  // only saves allocations
};

}  // namespace restitch
