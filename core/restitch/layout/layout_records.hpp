#pragma once

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "restitch/layout/layout_file.hpp"

// What layout files say, between their text and their layouts. Replicas and layers repeat nearly
// everything, so each distinct thing is kept once, and a piece is three numbers.
namespace restitch {

struct LayoutRecords {
  struct Declaration {
    std::string name;
    Shape shape;
    DType dtype = DType::float32;
    int file = -1;  // the first that declares it
  };
  struct Buffer {
    std::string name;
    int shape = 0;
    DType dtype = DType::float32;
  };
  struct Piece {
    int tensor = 0;
    int buffer = 0;
    int tile = 0;

    auto operator<=>(const Piece&) const = default;
  };

  std::vector<std::string> files;
  std::vector<Declaration> tensors;
  std::vector<Shape> buffer_shapes;
  std::vector<Buffer> buffers;
  std::vector<Tile> tiles;
  std::map<std::vector<Piece>, std::vector<Rank>> contents;  // and the ranks that hold just that
  std::map<Rank, int> file_of_rank;
};

/// Checks all that the text of each file can show. Throws InputError.
LayoutRecords read_layout_records(const std::vector<std::filesystem::path>& files);

}  // namespace restitch
