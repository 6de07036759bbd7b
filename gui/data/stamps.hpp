#pragma once

#include <memory>
#include <optional>
#include <string>

#include "gui/data/run.hpp"
#include "restitch/stamps/stamp_map.hpp"

namespace restitch::gui {

using ScenarioPtr = std::shared_ptr<const Scenario>;

/// One tensor of a scenario, and its stamp map.
struct Stamps {
  ScenarioPtr scenario;
  int index = 0;  // of the tensor
  StampMap map;

  [[nodiscard]] const Tensor& tensor() const { return scenario->workload.tensors[index]; }
  [[nodiscard]] Box box(Index cell) const { return map.box(cell, tensor().shape()); }
  /// The cell that holds an element of the tensor.
  [[nodiscard]] Index cell_at(const Coordinates& element) const;
  /// The index of a rank among the map's targets, or -1.
  [[nodiscard]] int target_index(Rank rank) const;
  /// The route that brings a cell to `receiver`, or else to the first rank that needs it.
  [[nodiscard]] const Route* route_of(Index cell, Rank receiver) const;
};

/// All that hold a cell, ascending.
std::vector<Rank> ranks_of(const Layout& layout, const Layout::Cell& cell);
/// The first rank that holds a cell, or `preferred` if that holds it too.
Rank holder_of(const Layout& layout, const Layout::Cell& cell, Rank preferred);
/// The tensor to show first: of a model, one that is cut along most dims, into a legible grid.
int telling_tensor(const Workload& workload);

Coordinates first_element(const Box& box);

/// "(0,1)"
std::string coordinates_text(const Coordinates& at);
/// "3 × 5² + 0 × 5 + 1 = 76"
std::string encoding_text(const StampMap& map, const LocalCell& cell);
/// "76 ÷ 5 = 15 rest 1,  15 ÷ 5 = 3 rest 0"
std::string decoding_text(const StampMap& map, const LocalCell& cell);

/// The operation that writes an element of a tensor's first copy to the target of `rank`.
std::optional<int> delivery_of(const Run& run, int tensor, const Coordinates& element, Rank rank);

}  // namespace restitch::gui
