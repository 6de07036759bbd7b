#pragma once

#include "gui/model/details.hpp"
#include "gui/views/view.hpp"

namespace restitch::gui {

/// The details of the selection, with their list in pages. It turns them on Page Up, Page Down and
/// the wheel, and copies all of them on Ctrl+C.
class DetailCard : public QObject {
 public:
  static constexpr double height = 116;

  DetailCard(Session& session, QWidget* view);

  [[nodiscard]] bool empty() { return details().title.isEmpty(); }
  void draw(Scene& scene, QRectF area);

 private:
  bool eventFilter(QObject* view, QEvent* event) override;
  const Details& details();
  void draw_pager(Scene& scene, QRectF& row, Index pages);

  using Subject = std::tuple<int, LinkId, std::optional<Interval>>;

  Session& session_;
  std::optional<Subject> subject_;  // of the details
  Details details_;
  Index page_ = 0;
  QRectF area_;
};

}  // namespace restitch::gui
