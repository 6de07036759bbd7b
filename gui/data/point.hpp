#pragma once

#include <string>
#include <vector>

#include "restitch/document/node.hpp"
#include "restitch/tensor/geometry.hpp"

namespace restitch::gui {

/// What `--set` takes.
struct Setting {
  std::string key;
  std::string value;  // YAML

  bool operator==(const Setting&) const = default;
};

inline constexpr Index no_sweep = -1;

/// One run of a scenario's text: a point of its sweep, with settings on top.
struct Point {
  Index index = 0;  // or `no_sweep`, to take the text as if it had none
  std::vector<Setting> settings;

  bool operator==(const Point&) const = default;
};

struct PointDocument {
  Node document;                // without a sweep
  std::vector<Setting> values;  // that the point gives, whatever the text says
  Index points = 1;             // of the sweep
};

/// An index past the sweep's end takes its last point. Throws InputError.
PointDocument document_at(Node document, const Point& point);

/// `text` without its sweep, and with the point's values written in. Throws InputError.
std::string text_at(std::string text, const Point& point);

}  // namespace restitch::gui
