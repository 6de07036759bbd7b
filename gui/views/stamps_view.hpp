#pragma once

#include "gui/views/stamp_parts.hpp"

class QComboBox;
class QLineEdit;
class QSpinBox;
class QStringListModel;

namespace restitch::gui {

/// One tensor's source, common grid and target, through the six stages of the stamp map.
class StampsView : public View {
 public:
  explicit StampsView(Session& session);

 private:
  void draw(Scene& scene, QRectF area) override;
  [[nodiscard]] StampFocus focus() const;
  void list_tensors();
  void show_stamps();
  void show_slice();
  void select_slice(int slice);

  QLineEdit* search_;
  QStringListModel* names_;
  QComboBox* rows_;
  QComboBox* columns_;
  QSpinBox* slice_;
  int page_shift_ = 0;
};

}  // namespace restitch::gui
