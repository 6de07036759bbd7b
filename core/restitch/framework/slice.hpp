#pragma once

#include <vector>

#include "restitch/family/format.hpp"
#include "restitch/framework/framework.hpp"

// What one rank's parameter has of each of its members. Everything here is in the dims of a Form,
// so of one expert, and [out, in] whatever the order in memory. A "row" is an index of the axis
// along which the members are cut and fused.
namespace restitch::framework {

/// Consecutive rows of a member, stored from the parameter's row `at` on, `step` rows apart.
struct Band {
  Range rows;
  Index at = 0;
  Index step = 1;
};

struct Slice {
  int axis = 0;
  Shape shape;                           // of the parameter on this rank
  Box box;                               // what it has of the other dims
  std::vector<std::vector<Band>> bands;  // of each member, by `at`
  Range padding = {};                    // rows
};

/// Slices one kind of parameter for any rank.
class Slicer {
 public:
  Slicer(const Kind& kind, Cut cut);

  /// Part `index` of the cut, and of that the part `rows` along `dim`.
  [[nodiscard]] Slice slice(Index index, Part rows, int dim) const;

 private:
  struct Run {
    int member = 0;
    Range rows;
    Index at = 0;  // in its strand
  };
  /// Rows, in the order stored, that are cut as one.
  struct Strand {
    std::vector<Run> runs;
    Index size = 0;
    Index most_parts = 0;  // past which ranks share a part; 0 where they never do

    void append(int member, Range rows);
    [[nodiscard]] std::vector<Run> runs_in(Range window) const;
  };

  void add_strands(int member, const Form& form);

  const Kind& kind_;
  Cut cut_;
  std::vector<Strand> strands_;
};

/// One member's rows in their own order, with nothing between them.
Slice alone(const Slice& slice, int member);

/// A cut or a fusion that would split what one element of a StoredPart stands for.
struct SplitBlock : InputError {
  using InputError::InputError;
};

/// The elements of a part that stand for `range` of a dim of `size`. Only the dim's last block may
/// be short. Throws SplitBlock, whose message continues "rank 3 ".
Range blocks_of(Range range, Index size, Index block, int dim);
/// The slice of the parameter that has one StoredPart of each member. Throws as `blocks_of` does.
Slice stored_slice(const Slice& slice, const Kind& kind, const family::StoredPart& part);

}  // namespace restitch::framework
