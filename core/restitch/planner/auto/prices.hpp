#pragma once

#include <unordered_map>
#include <vector>

#include "restitch/demand/job.hpp"
#include "restitch/planner/auto/ways.hpp"

namespace restitch {

/// What it costs to put one more chunk on a link: next to nothing while the link has time to spare,
/// about 1 when it is busy until `horizon`, and steeply more beyond. A dead link costs infinity.
class LinkPrices {
 public:
  static constexpr int any_shift = -1;

  LinkPrices(const Job& job, Index chunk_bytes, const Tuning& tuning);

  /// `steepness` is the exponent with which a price grows near the horizon.
  void set_horizon(double horizon, double steepness);
  /// Until the next call, only the NICs of that shift have a finite price.
  void set_shift(int shift) { shift_ = shift; }
  /// Negative bytes take a load off again.
  void load(Rank from, Rank to, Index bytes);

  [[nodiscard]] double nvlink(Rank rank, Direction direction) const {
    return prices_[Topology::nvlink(rank, direction)];
  }
  [[nodiscard]] double nic(Rank rank, Direction direction) const {
    const LinkId link = nic_of_[2 * rank + static_cast<int>(direction)];
    const bool off_duty = shift_ != any_shift && ways_.shift_of(rank) != shift_;
    return link < 0 || off_duty ? unlimited : prices_[link];
  }
  [[nodiscard]] double bridge(int from, int to) const {
    return prices_[ways_.bridge(from, to, std::max(shift_, 0))];
  }
  [[nodiscard]] double from_host(Rank rank) const {
    return prices_[topology_.pcie(rank, Direction::in)];
  }
  /// What a transfer costs beyond its two ports: a thin spine, and the rate cap of the pair.
  [[nodiscard]] double between(Rank from, Rank to) const;

  /// The time that the busiest link or pair of ranks needs.
  [[nodiscard]] double busiest_seconds() const;
  /// By link of `ways()`.
  [[nodiscard]] const std::vector<double>& busy_seconds() const { return busy_; }
  [[nodiscard]] const Ways& ways() const { return ways_; }

 private:
  [[nodiscard]] double price(double busy, double rate) const;
  void reprice(LinkId link);
  [[nodiscard]] double pair_cap(Rank from, Rank to) const;

  const Topology& topology_;
  Ways ways_;
  int shift_ = any_shift;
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
