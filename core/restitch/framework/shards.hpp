#pragma once

#include <map>
#include <string>
#include <vector>

#include "restitch/framework/slice.hpp"
#include "restitch/tensor/layout.hpp"

// From a Slice to the tiles of a stored tensor in a buffer.
namespace restitch::framework {

/// One StoredPart of a weight, or the weight itself as a part whose elements stand for themselves.
struct StoredTensor {
  const Form& form;
  const family::StoredPart& part;

  [[nodiscard]] Shape shape() const;
  /// The dims of the Form that the tensor has, in its order. A stack's dim comes before them, and
  /// the part's last dim after.
  [[nodiscard]] std::vector<int> dims(bool transposed) const;
  [[nodiscard]] bool transposed() const { return part.transposed.value_or(form.transposed); }
};

/// Where in a buffer the experts of a tensor lie.
struct Stacking {
  bool stacked = false;  // the buffer's first dim counts experts
  Index count = 1;       // along that dim
  Index at = 0;          // the place of the tensor's first expert there
  Experts experts = {};  // of a tensor that is itself a stack
};

/// What a buffer has of one member, without ranks or name. `slice` is that of the stored part.
Shard shard_of_slice(const StoredTensor& tensor, const Slice& slice, int member,
                     const Stacking& stacking, bool buffer_transposed);

/// One of the equal parts of the flattened buffer. `padded` adds the padding after its end.
Shard flat_part(const Shard& whole, Part part, bool padded);

/// The layout of a part of a weight that lies as `layout` says, each rank's boxes being packed
/// into a buffer of their own. Throws SplitBlock, whose message starts with the rank.
LayoutPtr packed_part_layout(const StoredTensor& tensor, const Layout& layout);

/// Makes layouts, one object for all that are equal. Throws InputError once they grow too large.
class LayoutPool {
 public:
  /// Equal shards become one, on the ranks of all.
  LayoutPtr of_shards(const Shape& shape, std::vector<Shard> shards);
  LayoutPtr on_mesh(const Shape& shape, const Mesh& mesh);

 private:
  LayoutPtr& entry(std::vector<Index> key);

  std::map<std::vector<Index>, LayoutPtr> layouts_;
  Index size_ = 0;
};

}  // namespace restitch::framework
