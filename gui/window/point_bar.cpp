#include "gui/window/point_bar.hpp"

#include <QGridLayout>
#include <QLabel>
#include <QSpinBox>
#include <QToolButton>

#include "gui/data/difference.hpp"
#include "gui/model/words.hpp"
#include "gui/window/form.hpp"

namespace restitch::gui {

PointBar::PointBar(Session& session)
    : session_(session), index_(new QSpinBox), values_(new QLabel) {
  auto* grid = new QGridLayout(this);
  grid->setContentsMargins(12, 2, 12, 4);
  grid->setSpacing(4);
  grid->setColumnStretch(0, 1);
  const auto add_button = [&](const QString& text, const QString& tip, int column,
                              std::function<void()> action) {
    auto* button = new QToolButton;
    button->setText(text);
    button->setObjectName(text);
    button->setToolTip(tip);
    button->setStyleSheet("padding: 2px 8px");
    connect(button, &QToolButton::clicked, this, std::move(action));
    grid->addWidget(button, 0, column);
    return button;
  };
  index_->setObjectName("point");
  index_->setAccessibleName("The point of the sweep");
  index_->setPrefix("Sweep point ");
  index_->setMinimum(1);
  index_->setKeyboardTracking(false);
  connect(index_, &QSpinBox::valueChanged, this, [this](int at) { session_.show_point({at - 1}); });
  grid->addWidget(index_, 0, 0);
  add_button("Keep point", "Write these values into the text, in place of any sweep", 1,
             [this] { session_.keep_point(); });
  drop_ = add_button("Drop point", "Go back to what the text says", 2,
                     [this] { session_.show_point({}); });
  values_->setObjectName("point values");
  values_->setTextFormat(Qt::PlainText);
  values_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  values_->setWordWrap(true);
  values_->setAlignment(Qt::AlignTop);
  values_->setFixedHeight(2 * fontMetrics().lineSpacing());
  grid->addWidget(values_, 1, 0, 1, 3);
  session.watch(this, [this](Change change) {
    if (change == Change::opened) hide();
    if (change == Change::opened || change == Change::text || change == Change::point) show_point();
  });
  hide();
}

void PointBar::show_point() {
  const std::optional<Node> document = try_parse(session_.text());
  if (!document) return;
  PointDocument at;
  try {
    at = document_at(*document, session_.point());
  } catch (const InputError&) {
    at.values = session_.point().settings;  // planning reports what is wrong
  }
  QStringList values;
  for (const auto& [key, value] : at.values)
    values << qs(brief_key(key)) + ' ' + qs(value).remove('"');
  values_->setText(values.join(",  "));
  values_->setToolTip(values.join('\n'));
  const QSignalBlocker quiet(index_);
  index_->setMaximum(static_cast<int>(at.points));
  index_->setSuffix(QString(" of %1").arg(at.points));
  index_->setValue(static_cast<int>(session_.point().index + 1));
  index_->setVisible(at.points > 1);
  drop_->setVisible(!session_.point().settings.empty());
  setVisible(!values.isEmpty());
}

}  // namespace restitch::gui
