#include "restitch/tensor/geometry.hpp"

#include <fmt/core.h>

namespace restitch {

Range even_part(Range whole, Index parts, Index index) {
  const auto boundary = [&](Index i) {
    return whole.begin + i * (whole.size() / parts) + std::min(i, whole.size() % parts);
  };
  return {boundary(index), boundary(index + 1)};
}

Range torch_chunk(Range whole, Index parts, Index index) {
  const Index full = ceil_div(whole.size(), parts);
  return {std::min(whole.begin + index * full, whole.end),
          std::min(whole.begin + (index + 1) * full, whole.end)};
}

Box whole_box(const Shape& shape) {
  Box box;
  for (const Index size : shape) box.push_back({0, size});
  return box;
}

Shape extents(const Box& box) {
  Shape shape;
  for (const Range range : box) shape.push_back(range.size());
  return shape;
}

Index volume(const Box& box) {
  if (std::ranges::any_of(box, &Range::empty)) return 0;
  Index product = 1;
  for (const Range range : box) product *= range.size();
  return product;
}

Index volume(const Shape& shape) {
  Index product = 1;
  for (const Index size : shape) product *= size;
  return product;
}

Box intersect(const Box& a, const Box& b) {
  Box box(a.size());
  for (std::size_t d = 0; d < a.size(); ++d) box[d] = intersect(a[d], b[d]);
  return box;
}

bool contains(const Box& outer, const Box& inner) {
  return std::ranges::equal(outer, inner, [](Range a, Range b) { return a.contains(b); });
}

std::vector<Index> row_major_strides(const Shape& shape) {
  std::vector<Index> strides(shape.size(), 1);
  for (std::size_t d = shape.size(); d > 1; --d) strides[d - 2] = strides[d - 1] * shape[d - 1];
  return strides;
}

std::vector<Index> unravel(Index position, const Shape& shape) {
  std::vector<Index> coordinates(shape.size());
  for (std::size_t d = shape.size(); d-- > 0; position /= shape[d])
    coordinates[d] = position % shape[d];
  return coordinates;
}

std::vector<Box> slice_row_major(const Box& box, Range elements) {
  if (box.empty()) return elements.empty() ? std::vector<Box>{} : std::vector<Box>{box};
  const Shape shape = extents(box);
  const std::vector<Index> strides = row_major_strides(shape);
  std::vector<Box> boxes;
  while (!elements.empty()) {
    // Take as many whole slices as fit along the outermost dim whose slices start here.
    const std::vector<Index> at = unravel(elements.begin, shape);
    Box part = box;
    std::size_t d = 0;
    for (; elements.begin % strides[d] != 0 || elements.size() < strides[d]; ++d) {
      part[d] = {box[d].begin + at[d], box[d].begin + at[d] + 1};
    }
    const Index slices = std::min(elements.size() / strides[d], shape[d] - at[d]);
    part[d] = {box[d].begin + at[d], box[d].begin + at[d] + slices};
    boxes.push_back(std::move(part));
    elements.begin += slices * strides[d];
  }
  return boxes;
}

std::string to_string(const Box& box) {
  std::string text;
  for (const Range range : box)
    text += fmt::format("{}{}:{}", text.empty() ? "" : ", ", range.begin, range.end);
  return "[" + text + "]";
}

}  // namespace restitch
