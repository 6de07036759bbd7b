#include "gui/views/detail_card.hpp"

#include <QClipboard>
#include <QGuiApplication>
#include <QKeyEvent>

namespace restitch::gui {
namespace {

constexpr int card_rows = 4;

void draw_entry(Scene& scene, QRectF row, const Details::Entry& entry, const QString& name) {
  Spot spot{row, name, [entry](QPointF) { return entry.name + "  " + entry.value; }};
  if (entry.select) spot.click = [select = entry.select](QPointF) { select(); };
  scene.spots.push_back(spot);
  scene.ink.text(cut_right(row, Ink::width(entry.value, small_print()) + 8), entry.value,
                 small_print(Qt::AlignRight));
  scene.ink.text(row, entry.name, {11, entry.select ? theme().accent : theme().text});
}

}  // namespace

DetailCard::DetailCard(Session& session, QWidget* view) : session_(session) {
  view->installEventFilter(this);
  session.watch(this, [this](Change change) {
    if (change == Change::trail) subject_.reset();  // which a new run also brings
  });
}

const Details& DetailCard::details() {
  const Selection& selection = session_.selection();
  const Subject subject{selection.operation, selection.link, selection.range};
  if (std::exchange(subject_, subject) != subject) {
    details_ = details_of(session_);
    page_ = 0;
  }
  return details_;
}

bool DetailCard::eventFilter(QObject* view, QEvent* event) {
  if (event->type() == QEvent::KeyPress && !empty()) {
    const auto* press = static_cast<QKeyEvent*>(event);
    if (press->matches(QKeySequence::Copy)) {
      QGuiApplication::clipboard()->setText(details().text());
    } else if (press->key() == Qt::Key_PageDown || press->key() == Qt::Key_PageUp) {
      page_ += press->key() == Qt::Key_PageDown ? 1 : -1;
    } else {
      return false;
    }
  } else if (event->type() == QEvent::Wheel && !empty()) {
    const auto* wheel = static_cast<QWheelEvent*>(event);
    if (!area_.contains(wheel->position()) || wheel->angleDelta().y() == 0) return false;
    page_ += wheel->angleDelta().y() < 0 ? 1 : -1;
  } else {
    return false;
  }
  static_cast<QWidget*>(view)->update();
  return true;
}

void DetailCard::draw_pager(Scene& scene, QRectF& row, Index pages) {
  if (pages == 1) return;
  for (const int by : {-1, 1}) {
    const QRectF button = cut_left(row, 18);
    scene.ink.text(button, by > 0 ? "›" : "‹", {15, theme().accent, true, Qt::AlignHCenter});
    scene.spots.push_back(
        {button, by > 0 ? "next page" : "previous page", {}, [this, by](QPointF) { page_ += by; }});
  }
  scene.ink.word(row, QString("page %1 of %2").arg(page_ + 1).arg(pages), small_print());
}

void DetailCard::draw(Scene& scene, QRectF area) {
  const Details& shown = details();
  Ink& ink = scene.ink;
  area_ = area;
  ink.card(area);
  area.adjust(12, 6, -12, -6);
  QRectF row = cut_top(area, 20);
  ink.word(row, shown.title, {.bold = true});
  ink.text(row, shown.note, small_print(Qt::AlignRight));
  const double width = (area.width() - 24) / 2;
  const double pitch = (area.height() - 20) / card_rows;
  if (!shown.phases.empty()) {
    QRectF column = cut_left(area, width);
    cut_left(area, 24);
    ink.text(cut_top(column, 20), "By phase", {.size = 11, .bold = true});
    for (const Details::Entry& phase : shown.phases)
      draw_entry(scene, cut_top(column, pitch), phase, "phase " + phase.name);
  }
  const Index per_page = shown.phases.empty() ? 2 * card_rows : card_rows;
  const Index pages = std::max<Index>(1, ceil_div(shown.count, per_page));
  page_ = std::clamp<Index>(page_, 0, pages - 1);
  row = cut_top(area, 20);
  ink.word(row, shown.heading, {.size = 11, .bold = true});
  draw_pager(scene, row, pages);
  if (!shown.lead.name.isEmpty()) draw_entry(scene, cut_right(row, width), shown.lead, "cause");
  for (Index i = 0; i < std::min(per_page, shown.count - page_ * per_page); ++i) {
    const Index column = i / card_rows;
    const Index index = page_ * per_page + i;
    const bool alone = shown.count <= card_rows && shown.phases.empty();
    draw_entry(scene,
               {area.left() + column * (width + 24), area.top() + i % card_rows * pitch,
                alone ? area.width() : width, pitch},
               shown.entry(index), QString("entry %1").arg(index));
  }
}

}  // namespace restitch::gui
