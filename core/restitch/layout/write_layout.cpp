#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <ostream>
#include <unordered_map>
#include <unordered_set>

#include "restitch/base/error.hpp"
#include "restitch/base/progress.hpp"
#include "restitch/layout/layout_file.hpp"
#include "restitch/tensor/buffer.hpp"

namespace restitch {
namespace {

std::string quoted_name(const std::string& name) {
  return nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// All of a piece but its tensor.
std::string piece_text(const BufferPiece& piece) {
  std::vector<std::string> box;
  box.reserve(piece.box.size());
  for (const Range range : piece.box) box.push_back(fmt::format("[{},{}]", range.begin, range.end));
  std::vector<std::string> axes;
  bool plain = piece.axes.size() == piece.box.size();
  for (const int axis : piece.axes) {
    plain = plain && axis == std::ssize(axes);
    axes.push_back(axis == BufferPiece::no_axis ? "null" : std::to_string(axis));
  }
  return fmt::format(R"(,"box":[{}],"offset":[{}]{}}})", fmt::join(box, ","),
                     fmt::join(piece.offset, ","),
                     plain ? "" : fmt::format(R"(,"axes":[{}])", fmt::join(axes, ",")));
}

class LayoutWriter {
 public:
  LayoutWriter(std::ostream& out, const SideLayout& side) : out_(out), side_(side) {
    for (const HeldTensor& tensor : side.tensors) names_.push_back(quoted_name(tensor.name));
  }

  void write_tensors() {
    std::unordered_set<std::string_view> written;
    for (std::size_t t = 0; t < names_.size(); ++t) {
      if (t > 0 && names_[t] == names_[t - 1]) continue;
      if (!written.insert(names_[t]).second)
        throw InputError(fmt::format("two tensors would be named {}; rename one", names_[t]));
      const Holding& holding = side_.tensors[t].holding;
      out_ << fmt::format("{}\n{}:{{\"shape\":[{}],\"dtype\":\"{}\"}}", t > 0 ? "," : "", names_[t],
                          fmt::join(holding.layout->shape(), ","), name_of(holding.dtype));
    }
  }

  void write_buffers(Rank rank) {
    struct Buffer {
      std::string name;
      Shape shape;
      DType dtype;
      std::string pieces;
    };
    std::vector<Buffer> buffers;
    std::unordered_map<std::string, std::size_t> numbers;
    for (std::size_t t = 0; t < names_.size(); ++t) {
      const Holding& holding = side_.tensors[t].holding;
      for (const Shard* shard : holding.layout->shards_of(rank)) {
        std::string name = holding.buffer_prefix + shard->buffer_suffix;
        if (name.empty()) name = side_.tensors[t].name;
        const auto [entry, is_new] = numbers.try_emplace(name, buffers.size());
        if (is_new) buffers.push_back({std::move(name), buffer_shape_of(*shard), holding.dtype});
        Buffer& buffer = buffers[entry->second];
        if (buffer.pieces.empty() && !shard->tiles.empty()) buffer.shape = buffer_shape_of(*shard);
        for (const std::string& piece : pieces_of(*shard, buffer.shape)) {
          buffer.pieces.append(buffer.pieces.empty() ? "{\"tensor\":" : ",{\"tensor\":");
          buffer.pieces.append(names_[t]).append(piece);
        }
      }
    }
    for (const Buffer& buffer : buffers) {
      out_ << fmt::format("{}\n{{\"name\":{},\"shape\":[{}],\"dtype\":\"{}\",\"pieces\":[",
                          &buffer == buffers.data() ? "" : ",", quoted_name(buffer.name),
                          fmt::join(buffer.shape, ","), name_of(buffer.dtype))
           << buffer.pieces << "]}";
    }
  }

 private:
  const std::vector<std::string>& pieces_of(const Shard& shard, const Shape& buffer) {
    auto& [shape, texts] = pieces_[&shard];
    if (texts.empty() || shape != buffer) {
      std::vector<BufferPiece> pieces;
      for (const Tile& tile : shard.tiles) append_pieces(tile, buffer, pieces);
      shape = buffer;
      texts.resize(pieces.size());
      std::ranges::transform(pieces, texts.begin(), piece_text);
    }
    return texts;
  }

  std::ostream& out_;
  const SideLayout& side_;
  std::vector<std::string> names_;  // as JSON
  std::unordered_map<const Shard*, std::pair<Shape, std::vector<std::string>>> pieces_;
};

}  // namespace

void write_layout(std::ostream& out, const SideLayout& side, std::string_view origin) {
  LayoutWriter writer(out, side);
  out << R"({"format":"restitch-layout","version":1,"origin":)" << origin << ",\n\"tensors\":{";
  writer.write_tensors();
  out << "\n},\n\"ranks\":[";
  for (std::size_t i = 0; i < side.ranks.size(); ++i) {
    report_progress("writing", static_cast<double>(i) / static_cast<double>(side.ranks.size()));
    out << fmt::format("{}\n{{\"rank\":{},\"buffers\":[", i > 0 ? "," : "", i);
    writer.write_buffers(side.ranks[i]);
    out << "\n]}";
  }
  out << "\n]}\n";
}

}  // namespace restitch
