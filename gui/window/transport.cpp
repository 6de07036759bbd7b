#include "gui/window/transport.hpp"

#include <QAction>
#include <QLabel>
#include <QSlider>
#include <QToolButton>
#include <cmath>

#include "gui/model/words.hpp"
#include "gui/window/icons.hpp"

namespace restitch::gui {
namespace {

constexpr int slider_steps = 6000;
constexpr double playing_milliseconds = 10'000;  // from start to end

}  // namespace

Transport::Transport(Session& session)
    : session_(session), slider_(new QSlider(Qt::Horizontal)), label_(new QLabel) {
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins(12, 5, 16, 5);
  const auto add = [&](Icon icon, const QString& name, Qt::Key key, std::function<void()> run) {
    auto* action = new QAction(make_icon(icon), name, this);
    action->setShortcut(key);
    action->setIconVisibleInMenu(false);
    action->setToolTip(name + " (" + QKeySequence(key).toString() + ')');
    connect(action, &QAction::triggered, this, std::move(run));
    addAction(action);
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    button->setObjectName(name);
    button->setFocusPolicy(Qt::NoFocus);
    row->addWidget(button);
    return action;
  };
  add(Icon::back, "Step back", Qt::Key_Left, [this] { step(-1); });
  play_ =
      add(Icon::play, "Play or pause", Qt::Key_Space, [this] { set_playing(!ticker_.isActive()); });
  add(Icon::forward, "Step forward", Qt::Key_Right, [this] { step(1); });
  slider_->setObjectName("playhead");
  slider_->setAccessibleName("Playhead");
  slider_->setRange(0, slider_steps);
  slider_->setPageStep(slider_steps / 12);
  slider_->setFocusPolicy(Qt::NoFocus);
  label_->setMinimumWidth(124);
  label_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
  row->addSpacing(8);
  row->addWidget(slider_, 1);
  row->addWidget(label_);
  connect(slider_, &QSlider::valueChanged, this,
          [this](int value) { move_to(static_cast<double>(value) / slider_steps); });
  ticker_.setInterval(25);
  connect(&ticker_, &QTimer::timeout, this, [this] {
    const double next = position() + since_tick_.restart() / playing_milliseconds;
    move_to(std::min(1.0, next));
    if (next >= 1) set_playing(false);
  });
  session.watch(this, [this](Change change) {
    if (change == Change::opened) set_playing(false);
    // Later, so that the view has heard of a new run first.
    if (change >= Change::run && change < Change::cursor)
      QTimer::singleShot(0, this, [this] { show_position(); });
    if (change == Change::cursor) show_position();
  });
}

void Transport::follow(const View* timed) {
  if ((timed == nullptr) != (timed_ == nullptr)) set_playing(false);
  timed_ = timed;
  show_position();
}

double Transport::position() const {
  if (timed_ == nullptr) return session_.stage() / stage_count;
  return timed_->duration() > 0 ? std::min(1.0, session_.playhead() / timed_->duration()) : 1;
}

void Transport::move_to(double position) {
  if (timed_ == nullptr) return session_.set_stage(position * stage_count);
  session_.set_playhead(position * timed_->duration());
}

void Transport::set_playing(bool playing) {
  play_->setIcon(make_icon(playing ? Icon::pause : Icon::play));
  if (!playing) return ticker_.stop();
  if (position() >= 1) move_to(0);
  since_tick_.start();
  ticker_.start();
}

void Transport::step(int direction) {
  set_playing(false);
  if (timed_ == nullptr) {
    const double stage = session_.stage();
    return session_.set_stage(
        std::max(1.0, direction > 0 ? std::floor(stage) + 1 : std::ceil(stage) - 1));
  }
  if (!session_.run()) return;
  // To the middle of the next operation of the critical path.
  const double now = session_.playhead();
  double next = direction > 0 ? timed_->duration() : 0;
  for (const Bar& bar : session_.run()->critical) {
    const double middle = (bar.start + bar.end) / 2;
    if (direction > 0 && middle > now) next = std::min(next, middle);
    if (direction < 0 && middle < now) next = std::max(next, middle);
  }
  session_.set_playhead(next);
}

void Transport::show_position() {
  const QSignalBlocker quiet(slider_);
  slider_->setValue(qRound(position() * slider_steps));
  if (timed_ == nullptr) {
    return label_->setText(
        QString("stage %1 of %2").arg(std::max(1.0, std::ceil(session_.stage()))).arg(stage_count));
  }
  label_->setText(seconds_text(position() * timed_->duration()) + " of " +
                  seconds_text(timed_->duration()));
}

}  // namespace restitch::gui
