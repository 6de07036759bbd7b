#include "gui/views/results_view.hpp"

#include <QComboBox>
#include <QFileInfo>
#include <QKeyEvent>
#include <QLineEdit>
#include <numeric>

#include "gui/model/words.hpp"
#include "gui/views/heading.hpp"

namespace restitch::gui {

ResultsView::ResultsView(Session& session)
    : View(session), across_(new QComboBox), colors_(new QComboBox) {
  for (QComboBox* box : {across_, colors_}) {
    box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    box->setMinimumContentsLength(11);
    box->setIconSize({0, 0});
    connect(box, &QComboBox::currentIndexChanged, this, [this] { update(); });
  }
  add_control(across_, "across", "What the plot has across");
  add_control(colors_, "colours", "What the plot's colours show");
  auto* vary = new QLineEdit;
  vary->setPlaceholderText("vary: ranks");
  vary->setMaximumWidth(110);
  add_control(vary, "vary",
              "What advice may change: ranks, or keys such as target.tp, with commas");
  const auto advise = [this, vary] {
    this->session().advise(vary->text().remove(' '));
    setFocus();
  };
  connect(vary, &QLineEdit::returnPressed, this, advise);
  add_button("Advise", "Rank changes that shorten the sync", advise);
  session.watch(this, [this](Change change) {
    if (change == Change::results) show_results();
    if (change == Change::cursor) show_open_row();
  });
  show_results();
}

void ResultsView::show_results() {
  const ResultsPtr& results = session().results();
  across_->setVisible(results != nullptr);
  colors_->setVisible(results && results->axes.size() > 1);
  if (!results || std::exchange(results_, results) == results) return;
  table_ = {};
  table_.sort(*results, results->column_of(results->goal));
  open_ = session().result();
  across_->clear();
  colors_->clear();
  for (const Axis& axis : results->axes) {
    across_->addItem("→ " + qs(axis.key));
    colors_->addItem("● " + qs(axis.key));
  }
  across_->addItem("→ peak memory");
  colors_->addItem("● one colour");
  // The two axes with most levels. Many changes have no room for their names.
  std::vector<int> axes(results->axes.size() + 1);
  std::iota(axes.begin(), axes.end(), 0);
  std::stable_sort(axes.begin(), axes.end() - 1, [&](int a, int b) {
    return results->axes[a].levels.size() > results->axes[b].levels.size();
  });
  across_->setCurrentIndex(results->advice && results->rows.size() > 8 ? axes.back() : axes[0]);
  colors_->setCurrentIndex(axes[1]);
}

void ResultsView::show_open_row() {
  const int row = session().result();
  if (std::exchange(open_, row) == row || row < 0) return;
  table_.move_cursor(static_cast<int>(std::ranges::find(table_.order, row) - table_.order.begin()));
}

void ResultsView::draw_summary(Scene& scene, QRectF& area) {
  const Results& results = *results_;
  const QString& file = session().results_file();
  const QString name =
      file.isEmpty() ? QFileInfo(session().name()).completeBaseName() : QFileInfo(file).fileName();
  QStringList facts{results.advice ? count_text(std::ssize(results.rows) - 1, "change")
                                   : count_text(std::ssize(results.rows), "point")};
  if (results.advice && results.rows.size() == 1) facts = {"no change that was tried helps"};
  if (results.misfits > 0)
    facts << count_text(results.misfits, {}) + (results.misfits == 1 ? " does" : " do") +
                 " not fit";
  if (results.failed > 0) facts << count_text(results.failed, {}) + " failed";
  if (results.pending > 0) facts << count_text(results.pending, {}) + " pending";
  if (!results.origin.empty())
    facts << (results.goal == Measure::pause ? "pauses predicted, times " : "") +
                 qs(results.origin);
  const auto goal_of = [&](int row) { return measure_of(results.rows[row], results.goal); };
  const auto goal_text = results.goal == Measure::pause ? pause_text : seconds_text;
  std::vector<Figure> figures;
  if (results.best >= 0) {
    figures.push_back(
        {goal_text(goal_of(results.best)), "best that fits", result_tip(results, results.best)});
  }
  if (const int open = session().result(); open >= 0 && !results.rows[open].failed()) {
    figures.push_back({goal_text(goal_of(open)), "open point", result_tip(results, open)});
  }
  if (results.advice && results.best >= 0 && !results.rows[0].failed())
    figures.push_back({change_text(goal_of(results.best), goal_of(0)), "best against now"});
  draw_heading(scene, area, results.advice ? "Advice for " + name : name, facts.join("  ·  "),
               figures, false);
}

void ResultsView::draw(Scene& scene, QRectF area) {
  if (!session().results()) {
    return draw_placeholder(
        scene.ink, area,
        session().busy()
            ? QString()
            : "This view ranks many runs.\n\nPress Advise to try changes to this "
              "scenario, add a line such as\nsweep: {options.strategy: [auto, direct]}\n"
              "to its text, or open the results.json of a batch.");
  }
  draw_summary(scene, area);
  for (const std::string& note : results_->notes)
    scene.ink.text(cut_bottom(area, 16), qs(note), small_print());
  draw_results_plot(scene, cut_top(area, area.height() * 0.48), *results_, across_->currentIndex(),
                    colors_->currentIndex());
  cut_top(area, 8);
  draw_results_table(scene, area, *results_, table_);
}

void ResultsView::keyPressEvent(QKeyEvent* event) {
  if (!session().results()) return View::keyPressEvent(event);
  const int key = event->key();
  const int all = static_cast<int>(table_.order.size());
  const QHash<int, int> moves{{Qt::Key_Up, -1},
                              {Qt::Key_Down, 1},
                              {Qt::Key_PageUp, -table_.page},
                              {Qt::Key_PageDown, table_.page},
                              {Qt::Key_Home, -all},
                              {Qt::Key_End, all}};
  if (moves.contains(key)) {
    table_.move_cursor(table_.cursor + moves[key]);
  } else if (key == Qt::Key_Return || key == Qt::Key_Enter) {
    session().show_result(table_.order[table_.cursor]);
  } else if (key == Qt::Key_S) {
    const std::vector<int> columns = columns_of(*results_);
    const auto next = std::ranges::upper_bound(columns, table_.column);
    table_.sort(*results_, next != columns.end() ? *next : columns.front());
  } else if (key == Qt::Key_R) {
    table_.sort(*results_, table_.column);
  } else {
    return View::keyPressEvent(event);
  }
  update();
}

void ResultsView::wheelEvent(QWheelEvent* event) {
  table_.top -= qRound(event->angleDelta().y() / 40.0);
  update();
}

void ResultsView::mouseMoveEvent(QMouseEvent* event) {
  if (event->buttons().testFlag(Qt::LeftButton) && spot("scroll bar").contains(event->position()))
    click_at(event->position());
  View::mouseMoveEvent(event);
}

}  // namespace restitch::gui
