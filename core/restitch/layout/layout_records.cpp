#include "restitch/layout/layout_records.hpp"

#include <fmt/format.h>

#include <deque>
#include <optional>
#include <unordered_map>
#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/progress.hpp"
#include "restitch/base/text.hpp"
#include "restitch/document/json_cursor.hpp"
#include "restitch/tensor/buffer.hpp"

namespace restitch {
namespace {

constexpr Index layout_version = 1;

/// Numbers texts in the order in which they first come.
class Numbers {
 public:
  /// The number, and whether it is new. Ranks list things in much the same order, so the text that
  /// followed the last one before is tried first.
  std::pair<int, bool> of(std::string_view text) {
    if (last_ >= 0 && entries_[entries_[last_].next].text == text)
      return {last_ = entries_[last_].next, false};
    const auto found = numbers_.find(text);
    const bool is_new = found == numbers_.end();
    const int number = is_new ? static_cast<int>(entries_.size()) : found->second;
    if (is_new) numbers_.emplace(entries_.emplace_back(Entry{std::string(text)}).text, number);
    if (last_ >= 0) entries_[last_].next = number;
    return {last_ = number, is_new};
  }
  std::pair<int, bool> of(const std::vector<Index>& list) {
    return of(
        std::string_view(reinterpret_cast<const char*>(list.data()), list.size() * sizeof(Index)));
  }

 private:
  struct Entry {
    std::string text;
    int next = 0;
  };

  std::deque<Entry> entries_;
  std::unordered_map<std::string_view, int> numbers_;
  int last_ = -1;
};

/// What is wrong with a piece of a buffer of this shape, or nothing.
std::string fault_in_piece(const BufferPiece& piece, const Shape& buffer) {
  if (std::ranges::any_of(piece.box, [](Range range) { return range.end < range.begin; }))
    return "runs backwards";
  if (piece.offset.size() != buffer.size() || piece.axes.size() != buffer.size()) {
    return fmt::format(
        "needs an `offset` and `axes` with one entry for each axis of the buffer [{}]",
        fmt::join(buffer, ", "));
  }
  for (int d = 0; d < std::ssize(piece.box); ++d) {
    const auto uses = std::ranges::count(piece.axes, d);
    if (uses > 1) return fmt::format("names its axis {} twice in `axes`", d);
    if (uses == 0 && piece.box[d].size() > 1)
      return fmt::format("is longer than 1 along its axis {}, which `axes` leaves out", d);
  }
  for (const int axis : piece.axes) {
    if (axis >= std::ssize(piece.box))
      return fmt::format(
          "has no axis {} to run along the buffer [{}]; give `axes`, with null "
          "where it takes one index",
          axis, fmt::join(buffer, ", "));
  }
  if (contains(whole_box(buffer), piece.buffer_box())) return "";
  return fmt::format("lies outside the buffer: it would take {} of [{}]",
                     to_string(piece.buffer_box()), fmt::join(buffer, ", "));
}

class RecordReader {
 public:
  LayoutRecords records;

  void read_file(const std::filesystem::path& path) {
    const std::string text = read_text(path, limits::plan_file_bytes);
    records.files.push_back(path.string());
    json_.emplace(text, path.string());
    unsettled_.clear();
    std::vector<std::string> missing{"format", "version", "tensors", "ranks"};
    json_->object([&](std::string_view key) {
      std::erase(missing, key);
      if (key == "format") {
        if (json_->string() != "restitch-layout") json_->fail("this is not a layout file");
      } else if (key == "version") {
        read_version();
      } else if (key == "tensors") {
        json_->object_unless_repeated(
            last_table_, [&](std::string_view name) { read_declaration(tensor_number(name)); });
      } else if (key == "ranks") {
        json_->array([&] { read_rank(); });
      } else if (key == "origin") {
        json_->skip();
      } else {
        fail_at_key(key, {"format", "version", "origin", "tensors", "ranks"});
      }
    });
    json_->finish();
    if (!missing.empty()) fail_without(missing.front(), "a layout file");
    for (const auto& [tensor, shape] : unsettled_) fail_at_shapes(tensor, shape);
  }

 private:
  /// A piece whose buffer may not be known yet, with its numbers in `words_`.
  struct Draft {
    int tensor = -1;
    std::optional<Range> box, offset, axes;
  };

  [[noreturn]] void fail_at_key(std::string_view key, const std::vector<std::string>& known) const {
    json_->fail(fmt::format("unknown key '{}'; {}", key, suggest(key, known)));
  }
  [[noreturn]] void fail_without(std::string_view key, std::string_view owner) const {
    json_->fail(fmt::format("{} needs the key '{}'", owner, key));
  }

  [[noreturn]] void fail_at_shapes(int tensor, const Shape& shape) const {
    const LayoutRecords::Declaration& first = records.tensors[tensor];
    const auto file = static_cast<int>(records.files.size()) - 1;
    std::string user;
    for (const auto& [pieces, ranks] : records.contents) {
      const auto piece = std::ranges::find(pieces, tensor, &LayoutRecords::Piece::tensor);
      if (piece == pieces.end() || records.file_of_rank.at(ranks.back()) != file) continue;
      user = fmt::format("rank {}, buffer '{}': it holds {} of ", ranks.back(),
                         records.buffers[piece->buffer].name,
                         to_string(records.tiles[piece->tile].box));
    }
    throw InputError(fmt::format("{}: {}tensor '{}', whose shape is [{}] here but [{}] in {}",
                                 records.files[file], user, first.name, fmt::join(shape, ", "),
                                 fmt::join(first.shape, ", "), records.files[first.file]));
  }

  void read_version() {
    const Index version = json_->integer();
    if (version < 1) json_->fail("versions count from 1");
    if (version > layout_version) {
      json_->fail(fmt::format("version {} is newer than this release reads ({}); upgrade Restitch",
                              version, layout_version));
    }
  }

  /// Bounded, so that no sum of two overflows.
  Index read_index() {
    const Index value = json_->integer();
    if (value < -limits::total_bytes || value > limits::total_bytes)
      json_->fail(fmt::format("{} is beyond the limit of {}", value, limits::total_bytes));
    return value;
  }

  Shape read_sizes() {
    Shape shape;
    double elements = 1;
    json_->array([&] {
      shape.push_back(read_index());
      if (shape.back() < 0) json_->fail("a size must not be negative");
      elements *= static_cast<double>(std::max<Index>(shape.back(), 1));
    });
    if (shape.size() > limits::tensor_dims || elements > limits::total_bytes) {
      json_->fail(fmt::format("the shape is beyond the limit of {} dims or {} elements",
                              limits::tensor_dims, limits::total_bytes));
    }
    return shape;
  }

  DType read_dtype_name() {
    const std::string_view name = json_->string();
    try {
      if (name != last_dtype_.first) last_dtype_ = {std::string(name), parse_dtype(name)};
    } catch (const InputError& error) {
      json_->fail(error.what());
    }
    return last_dtype_.second;
  }

  int tensor_number(std::string_view name) {
    const auto [number, is_new] = tensor_numbers_.of(name);
    if (!is_new) return number;
    if (number >= limits::tensors)
      json_->fail(fmt::format("the tensors are beyond the limit of {}", limits::tensors));
    records.tensors.push_back({std::string(name)});
    return number;
  }

  void read_declaration(int tensor) {
    std::optional<Shape> shape;
    std::optional<DType> dtype;
    json_->object([&](std::string_view key) {
      if (key == "shape") {
        shape = read_sizes();
      } else if (key == "dtype") {
        dtype = read_dtype_name();
      } else {
        fail_at_key(key, {"shape", "dtype"});
      }
    });
    if (!shape || !dtype) fail_without(shape ? "dtype" : "shape", "a tensor");
    LayoutRecords::Declaration& known = records.tensors[tensor];
    if (known.file < 0) {
      known = {std::move(known.name), *shape, *dtype, static_cast<int>(records.files.size()) - 1};
    } else if (known.shape != *shape) {
      unsettled_.emplace_back(tensor, *shape);
    }
  }

  /// Appends the numbers that `item` reads, and returns where they are.
  template <class Item>
  Range read_words(const Item& item) {
    const Index first = std::ssize(words_);
    json_->array(item);
    return {first, std::ssize(words_)};
  }

  void read_piece() {
    Draft& draft = drafts_.emplace_back();
    const auto index = [&] { words_.push_back(read_index()); };
    json_->object([&](std::string_view key) {
      if (key == "tensor") {
        draft.tensor = tensor_number(json_->string());
      } else if (key == "box") {
        draft.box = read_words([&] {
          if (read_words(index).size() != 2) json_->fail("a box is a list of [begin, end] pairs");
        });
      } else if (key == "offset") {
        draft.offset = read_words(index);
      } else if (key == "axes") {
        if (!json_->null()) draft.axes = read_words([&] { words_.push_back(read_axis()); });
      } else {
        fail_at_key(key, {"tensor", "box", "offset", "axes"});
      }
    });
    if (draft.tensor < 0) fail_without("tensor", "a piece");
    if (!draft.box || !draft.offset) fail_without(draft.box ? "offset" : "box", "a piece");
  }

  Index read_axis() {
    if (json_->null()) return BufferPiece::no_axis;
    const Index axis = json_->integer();
    if (axis < 0 || axis >= limits::tensor_dims)
      json_->fail(fmt::format("an axis is null, or from 0 to {}", limits::tensor_dims - 1));
    return axis;
  }

  /// A piece that is wrong is noted in `fault_`.
  int tile_number(const Draft& draft, const LayoutRecords::Buffer& buffer) {
    key_.assign({buffer.shape, draft.box->size(), draft.offset->size(), draft.axes ? 1 : 0});
    for (const Range range : {*draft.box, *draft.offset, draft.axes.value_or(Range{})})
      key_.insert(key_.end(), words_.begin() + range.begin, words_.begin() + range.end);
    const auto [number, is_new] = tile_numbers_.of(key_);
    if (!is_new) return number;

    const Shape& shape = records.buffer_shapes[buffer.shape];
    BufferPiece piece{
        .offset = {words_.begin() + draft.offset->begin, words_.begin() + draft.offset->end}};
    for (Index at = draft.box->begin; at < draft.box->end; at += 2)
      piece.box.push_back({words_[at], words_[at + 1]});
    for (Index a = 0; a < (draft.axes ? draft.axes->size() : std::ssize(shape)); ++a)
      piece.axes.push_back(static_cast<int>(draft.axes ? words_[draft.axes->begin + a] : a));
    const std::string fault = fault_in_piece(piece, shape);
    if (!fault.empty() && fault_.empty()) {
      fault_ = fmt::format("buffer '{}': {} of tensor '{}' {}", buffer.name, to_string(piece.box),
                           records.tensors[draft.tensor].name, fault);
    }
    records.tiles.push_back(fault.empty() ? tile_of_piece(piece, shape) : Tile{});
    return number;
  }

  void read_buffer(std::vector<LayoutRecords::Piece>& pieces) {
    std::optional<std::string> name;
    std::optional<Shape> shape;
    std::optional<DType> dtype;
    bool has_pieces = false;
    drafts_.clear();
    words_.clear();
    json_->object([&](std::string_view key) {
      if (key == "name") {
        name = json_->string();
      } else if (key == "shape") {
        shape = read_sizes();
      } else if (key == "dtype") {
        dtype = read_dtype_name();
      } else if (key == "pieces") {
        has_pieces = true;
        json_->array([&] { read_piece(); });
      } else {
        fail_at_key(key, {"name", "shape", "dtype", "pieces"});
      }
    });
    if (!name || name->empty() || !shape) fail_without(shape ? "name" : "shape", "a buffer");
    if (!dtype || !has_pieces) fail_without(dtype ? "pieces" : "dtype", "a buffer");

    const auto [shape_number, new_shape] = shape_numbers_.of(*shape);
    if (new_shape) records.buffer_shapes.push_back(*shape);
    const int name_number = name_numbers_.of(*name).first;
    last_user_.resize(std::max<std::size_t>(last_user_.size(), name_number + 1), -1);
    const auto user = std::ssize(records.file_of_rank);
    if (std::exchange(last_user_[name_number], user) == user && fault_.empty())
      fault_ = fmt::format("buffer '{}': two buffers have this name", *name);
    const auto [number, is_new] = buffer_numbers_.of(
        std::vector<Index>{name_number, shape_number, static_cast<Index>(*dtype)});
    if (is_new) records.buffers.push_back({*name, shape_number, *dtype});
    for (const Draft& draft : drafts_)
      pieces.push_back({draft.tensor, number, tile_number(draft, records.buffers[number])});
  }

  void read_rank() {
    std::optional<Index> rank;
    std::optional<std::vector<LayoutRecords::Piece>> pieces;
    json_->object([&](std::string_view key) {
      if (key == "rank") {
        rank = json_->integer();
      } else if (key == "buffers") {
        pieces.emplace();
        json_->array([&] { read_buffer(*pieces); });
      } else {
        fail_at_key(key, {"rank", "buffers"});
      }
    });
    if (!rank || !pieces) fail_without(rank ? "buffers" : "rank", "a rank");
    if (*rank < 0 || *rank >= limits::ranks)
      json_->fail(fmt::format("rank {} is not from 0 to {}", *rank, limits::ranks - 1));
    if (!fault_.empty())
      throw InputError(fmt::format("{}: rank {}, {}", records.files.back(), *rank, fault_));
    const auto [entry, is_new] = records.file_of_rank.emplace(*rank, records.files.size() - 1);
    if (!is_new) {
      json_->fail(
          fmt::format("rank {} is listed in {} already", *rank, records.files[entry->second]));
    }
    records.contents[std::move(*pieces)].push_back(static_cast<Rank>(*rank));
  }

  std::optional<JsonCursor> json_;
  std::string last_table_;  // of tensors, which the files of a folder tend to repeat
  Numbers tensor_numbers_, name_numbers_, shape_numbers_, buffer_numbers_, tile_numbers_;
  std::pair<std::string, DType> last_dtype_{"float32", DType::float32};
  std::vector<Index> last_user_;                  // by buffer name: how many ranks came before
  std::vector<std::pair<int, Shape>> unsettled_;  // declarations that contradict earlier ones
  std::string fault_;                             // waits for its rank's number
  std::vector<Draft> drafts_;                     // of the current buffer
  std::vector<Index> words_, key_;
};

}  // namespace

LayoutRecords read_layout_records(const std::vector<std::filesystem::path>& files) {
  RecordReader reader;
  for (std::size_t i = 0; i < files.size(); ++i) {
    report_progress("reading layouts", static_cast<double>(i) / static_cast<double>(files.size()));
    reader.read_file(files[i]);
  }
  return std::move(reader.records);
}

}  // namespace restitch
