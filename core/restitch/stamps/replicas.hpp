#pragma once

#include <map>
#include <vector>

#include "restitch/demand/demand.hpp"

namespace restitch {

/// Etha's choice of sender: the i-th target rank hears from the (i mod M)-th source rank, and so
/// reads every cell from that rank's own replica. Partial counts as Replicate. With no mesh to name
/// a replica, it reads each cell from holder i mod the number of holders.
class Replicas {
 public:
  explicit Replicas(const Tensor& tensor);

  /// In mesh order, or ascending.
  [[nodiscard]] const std::vector<Rank>& ranks(Side side) const {
    return side == Side::source ? sources_ : targets_;
  }
  /// The holders of a source cell, in that order.
  [[nodiscard]] std::vector<Holder> holders(int source_cell) const;
  /// Indices into the holders of any cell, modulo their number.
  [[nodiscard]] int of_source(Rank rank) const;
  [[nodiscard]] int of_target(Rank rank) const;

 private:
  const Layout& source_;
  std::vector<Rank> sources_;
  std::vector<Rank> targets_;
  std::map<Rank, int> source_index_;
  std::map<Rank, int> target_index_;
};

/// The holders that reduce a Partial together with `holders[member]`, by term.
std::vector<Rank> reduce_group(const std::vector<Holder>& holders, int member);

}  // namespace restitch
