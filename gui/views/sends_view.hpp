#pragma once

#include "gui/views/detail_card.hpp"
#include "gui/views/sends_parts.hpp"

class QComboBox;

namespace restitch::gui {

/// What is in flight at the playhead: the cluster itself, or a heat map where that is too large.
class SendsView : public View {
 public:
  explicit SendsView(Session& session);

 private:
  void draw(Scene& scene, QRectF area) override;

  QComboBox* mode_;
  DetailCard card_;
  std::optional<HeatMap> heat_map_;
};

}  // namespace restitch::gui
