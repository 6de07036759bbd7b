#pragma once

#include "gui/views/view.hpp"

// The tables of the compare view.
namespace restitch::gui {

/// Every strategy against the floor. `marked` names the strategies of A and B, where they are in
/// it. A narrow area gets only the times.
void draw_strategies(Scene& scene, QRectF area, const std::array<QString, 2>& marked);

/// A against B: time and memory on the left, and the terms of the pause, or else of the critical
/// path, on the right.
void draw_changes(Scene& scene, QRectF area, const Run& a, const Run& b);

}  // namespace restitch::gui
