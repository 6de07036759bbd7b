#pragma once

#include <functional>
#include <map>
#include <vector>

#include "restitch/model/model.hpp"
#include "restitch/tensor/layout.hpp"

// The ways in which frameworks cut, fuse, stack and pad a weight. A buffer is a row-major matrix;
// that of a norm or a bias has one column.
namespace restitch::model {

/// Consecutive rows of a weight, stored from buffer row `at` on, `step` rows apart.
struct Band {
  Range rows;
  Index at = 0;
  Index step = 1;
};

/// What one buffer has of a weight.
struct Slice {
  std::vector<Band> bands;  // by `at`
  Range columns;
  Index buffer_rows = 0;
  Range padding_rows = {};

  /// The same rows, as the `index`-th of `count` equal matrices in one buffer.
  [[nodiscard]] Slice stacked(Index index, Index count) const;
  /// The same rows, after `before` rows of other weights, in a buffer of `rows`.
  [[nodiscard]] Slice fused(Index before, Index rows) const;
};

Slice rows_slice(const Weight& weight, Range rows);
/// Part `index` of `parts` along the weight's cut dim, as `torch.chunk` cuts, or the whole weight.
Slice parallel_slice(const Weight& weight, Index parts, Index index);
/// As `parallel_slice`, but a gate and its up projection share a buffer: [gate; up].
Slice gated_slice(const Weight& weight, Index parts, Index index);
/// Part `index` of an embedding or head that is padded to a multiple of `multiple` rows.
Slice vocabulary_slice(const Weight& weight, Index multiple, Index parts, Index index);

/// The rows of one tensor that holds, for each KV head, its q heads, k and v.
Index interleaved_rows(const Dimensions& dimensions);
/// What `rows` of that tensor have of q, k or v. With `rotary_pairs`, each q and k head alternates
/// between the rows of its two halves.
Slice interleaved_slice(const Dimensions& dimensions, const Weight& weight, Range rows,
                        bool rotary_pairs = false);

/// Makes layouts, one object for all that are equal. Throws InputError once they grow too large.
class LayoutPool {
 public:
  /// The rank at position p of `ranks` holds `slice_of(p % period)`: nothing where that is empty.
  LayoutPtr sliced(const Weight& weight, const std::vector<Rank>& ranks, Index period,
                   const std::function<std::optional<Slice>(Index)>& slice_of);
  LayoutPtr on_mesh(const Shape& shape, const Mesh& mesh);

 private:
  LayoutPtr keep(std::vector<Index> key, const std::function<LayoutPtr()>& make);

  std::map<std::vector<Index>, LayoutPtr> layouts_;
  Index size_ = 0;
};

}  // namespace restitch::model
