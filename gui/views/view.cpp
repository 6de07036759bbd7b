#include "gui/views/view.hpp"

#include <QBuffer>
#include <QMouseEvent>
#include <QSvgGenerator>
#include <QToolButton>
#include <QToolTip>
#include <ranges>

#include "gui/model/words.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/unicode.hpp"

namespace restitch::gui {

View::View(Session& session) : session_(session), controls_(new QWidget(this)) {
  auto* row = new QHBoxLayout(controls_);
  row->setContentsMargins(0, 0, 0, 0);
  row->addStretch();
  setMouseTracking(true);
  setFocusPolicy(Qt::StrongFocus);
  setAttribute(Qt::WA_OpaquePaintEvent);
  setMinimumSize(680, 500);
  session.watch(this, [this](Change change) {
    const bool outdated = std::exchange(drawn_current_, session_.current()) != session_.current();
    if (!outdated &&
        (change == Change::text || (change == Change::status && session_.run() && session_.busy())))
      return;
    // Spots point into the results that they were drawn from.
    if (change != Change::cursor && change != Change::status) spots_.clear();
    update();
  });
}

double View::duration() const { return session_.run() ? session_.run()->trace.seconds : 0; }

void View::add_control(QWidget* control, const QString& name, const QString& tip) {
  control->setObjectName(name);
  control->setToolTip(tip);
  control->setAccessibleName(tip);
  controls_->layout()->addWidget(control);
}

void View::add_button(const QString& text, const QString& tip, std::function<void()> action) {
  auto* button = new QToolButton;
  button->setText(text);
  connect(button, &QToolButton::clicked, this, std::move(action));
  add_control(button, text, tip);
}

QRectF View::spot(const QString& name) const {
  for (const Spot& spot : spots_) {
    if (spot.name == name) return spot.area;
  }
  return {};
}

QString View::tip_at(QPointF point) const {
  for (const Spot& spot : std::views::reverse(spots_)) {
    if (spot.tip && spot.area.contains(point)) return spot.tip(point);
  }
  return {};
}

bool View::event(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  QToolTip::showText(help->globalPos(), tip_at(help->pos()), this);
  return true;
}

void View::keyPressEvent(QKeyEvent* event) {
  const int key = event->key();
  if (key == Qt::Key_N || key == Qt::Key_P) {
    step(key == Qt::Key_N ? 1 : -1);
  } else if (key == Qt::Key_G) {
    session_.step_rank(event->modifiers().testFlag(Qt::ShiftModifier) ? -1 : 1);
  } else if (key == Qt::Key_B) {
    session_.select_bottleneck();
  } else {
    QWidget::keyPressEvent(event);
  }
}

QString View::name_at(QPointF point) const {
  for (const Spot& spot : std::views::reverse(spots_)) {
    if (spot.area.contains(point)) return spot.name;
  }
  return {};
}

void View::mouseMoveEvent(QMouseEvent* event) {
  const bool clickable = std::any_of(spots_.begin(), spots_.end(), [&](const Spot& spot) {
    return spot.click && spot.area.contains(event->position());
  });
  setCursor(clickable ? Qt::PointingHandCursor : Qt::ArrowCursor);
  if (QToolTip::isVisible()) {
    QToolTip::showText(event->globalPosition().toPoint(), tip_at(event->position()), this);
  }
}

bool View::click_at(QPointF point) {
  for (const Spot& spot : std::views::reverse(spots_)) {
    if (!spot.click || !spot.area.contains(point)) continue;
    const auto click = spot.click;  // which may clear the spots
    click_point_ = point;
    click(point);
    click_point_ = {-1, -1};
    update();
    return true;
  }
  return false;
}

void View::mouseReleaseEvent(QMouseEvent* event) {
  if (event->button() == Qt::LeftButton && !click_at(event->position())) session_.clear_selection();
}

void View::draw_all(QPainter& painter, QSize size, std::vector<Spot>& spots) {
  painter.fillRect(QRect({}, size), theme().paper);
  Ink ink(painter);
  Scene scene{ink, session_, spots};
  draw(scene, QRectF({}, size).adjusted(20, 14, -20, -12));
}

void View::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  spots_.clear();
  draw_all(painter, size(), spots_);
}

void View::export_to(const QString& path, QSize size) {
  QBuffer content;
  content.open(QIODevice::WriteOnly);
  const auto draw_on = [&](QPaintDevice& device) {
    QPainter painter(&device);
    std::vector<Spot> unused;
    on_screen_ = false;
    draw_all(painter, size, unused);
    on_screen_ = true;
    update();  // the layout that the pointer is held against
  };
  if (path.endsWith(".svg", Qt::CaseInsensitive)) {
    QSvgGenerator svg;
    svg.setOutputDevice(&content);
    svg.setResolution(96);
    svg.setSize(size);
    svg.setViewBox(QRect({}, size));
    svg.setTitle(QString::fromStdString(printable(session_.name().toStdString())).toHtmlEscaped());
    svg.setDescription("Drawn by Restitch");
    draw_on(svg);
    // Qt names one family only, which the reader's machine may lack.
    content.buffer().replace("font-family=\"Inter\"", "font-family=\"Inter, Arial, sans-serif\"");
  } else if (path.endsWith(".png", Qt::CaseInsensitive)) {
    QImage image(size * 2, QImage::Format_RGB32);
    image.setDevicePixelRatio(2);
    draw_on(image);
    image.save(&content, "PNG");
  } else {
    throw InputError(path.toStdString() + ": the name must end in .png or .svg");
  }
  write_atomically(path.toStdString(), content.data().toStdString());
}

void View::draw_placeholder(Ink& ink, const QRectF& area, const QString& reason) const {
  const QString text = !reason.isEmpty() ? reason
                       : session_.busy() ? "Working…"
                                         : "Nothing to show until the scenario is planned.";
  ink.paragraph(inset(area, 40), text, {15, theme().muted, false, Qt::AlignHCenter});
}

}  // namespace restitch::gui
