#include "gui/views/compare_view.hpp"

#include <QCheckBox>
#include <QFileDialog>
#include <QMenu>
#include <QToolButton>

#include "gui/model/words.hpp"
#include "gui/views/compare_parts.hpp"
#include "gui/views/heading.hpp"

namespace restitch::gui {
namespace {

QStringList difference_texts(const std::vector<Difference>& differences, int side) {
  QStringList texts;
  for (const Difference& difference : differences)
    texts << (qs(difference.key) + ' ' + qs(difference.values[side]).left(80)).trimmed();
  return texts;
}

}  // namespace

CompareView::CompareView(Session& session)
    : AxisView(session, 2), stretch_(new QCheckBox("Stretch")) {
  add_control(stretch_, "stretch",
              "Draw the shorter run as long as the other, to compare their shapes");
  connect(stretch_, &QCheckBox::toggled, this, [this] { update(); });
  add_button("Keep as B", "Keep this run as the baseline, to see what your edits change (Ctrl+K)",
             [&session] { session.keep_run(); });
  add_button("Open as B…", "Lay a scenario, plan or trace beside this run",
             [this] { open_as_b(); });
  auto* validate = new QToolButton;
  validate->setText("Validate");
  validate->setPopupMode(QToolButton::InstantPopup);
  validate->setMenu(new QMenu(validate));
  for (const QString backend : {"cpu", "gpu"}) {
    addAction(validate->menu()->addAction("Validate on " + backend.toUpper(), this,
                                          [&session, backend] { session.validate(backend); }));
  }
  add_control(validate, "Validate",
              "Run the plan on real memory, check every value, and lay measured beside simulated");
  session.watch(this, [this](Change change) {
    if (change == Change::comparison) show_runs();
  });
}

void CompareView::open_as_b() {
  const QString path =
      QFileDialog::getOpenFileName(this, "Open as B", session().path(),
                                   "Scenarios, plans and traces (*.yaml *.yml *.json);;All (*)");
  if (!path.isEmpty()) session().compare_with_file(path);
}

void CompareView::show_runs() {
  const Comparing& comparing = session().comparing();
  const RunPtr& first = comparing.first ? comparing.first : session().run();
  const RunPtr second = first ? comparing.second : nullptr;
  if (first == pane(0).run() && second == pane(1).run()) return;
  differences_ = second ? differences_of(*first, *second) : std::vector<Difference>();
  stepped_to_ = -1;
  // A run on CPU threads can take a thousand times as long as its simulation on GPUs.
  const bool unlike = second && first->simulated() != second->simulated();
  pane(0).show(first, unlike ? nullptr : second);
  pane(1).show(second, unlike ? nullptr : first);
  stretch_->setChecked(unlike &&
                       duration() > 20 * std::min(first->trace.seconds, second->trace.seconds));
  fit();
}

std::array<QString, 2> CompareView::marked() {
  const RunPtr& a = pane(0).run();
  const RunPtr& b = pane(1).run();
  const bool rival = b && differences_.size() == 1 &&
                     differences_[0] == Difference{"", {a->plan.strategy, b->plan.strategy}};
  return {qs(a->plan.strategy), rival ? qs(b->plan.strategy) : ""};
}

void CompareView::step(int by) {
  const std::vector<Contender>& table = session().comparing().table;
  if (table.empty()) return;
  const auto [a, b] = marked();
  const int count = static_cast<int>(table.size());
  int row = stepped_to_;
  if (row < 0) {
    row = static_cast<int>(std::ranges::find(table, b.isEmpty() ? a : b, &Contender::strategy) -
                           table.begin());
  }
  for (int tried = 0; tried < count; ++tried) {
    row = (row + by + count) % count;
    if (!table[row].skipped.isEmpty() || table[row].strategy == a) continue;
    stepped_to_ = row;
    return session().compare_with_strategy(table[row].strategy);
  }
}

void CompareView::draw_run_title(Scene& scene, QRectF row, int index, bool stretched) {
  Ink& ink = scene.ink;
  const Run& run = *pane(index).run();
  if (index == 1) {
    const QRectF drop = cut_right(row, 18);
    ink.text(drop, "×", {15, side_color(1), true, Qt::AlignHCenter});
    scene.spots.push_back({drop, "drop B", [](QPointF) { return "Leave no B"; },
                           [this](QPointF) { session().compare_with_run(nullptr); }});
  }
  QString text = seconds_text(run.trace.seconds) + ", " + qs(run.trace.origin);
  if (const QString& verdict = session().comparing().verdict; index == 1 && !verdict.isEmpty())
    text += ";  " + verdict;
  ink.text(cut_right(row, std::min(0.7 * row.width(), Ink::width(text, {.size = 11}) + 12)), text,
           {.size = 11, .align = Qt::AlignHCenter});
  if (stretched)
    ink.pill(row, "stretched " + ratio_text(duration(), run.trace.seconds), theme().text, 10);
  if (!run.report.fits) ink.pill(row, "does not fit", theme().danger, 10);
  QStringList names = difference_texts(differences_, index);
  if (names.isEmpty())
    names << (index == 0 ? qs(run.plan.strategy) : "the same as A, until you edit");
  scene.spots.push_back({row, index == 0 ? "name of A" : "name of B",
                         [tip = names.mid(0, 40).join('\n')](QPointF) { return tip; }});
  ink.text(row, names.mid(0, 12).join(",  "), {.bold = true});
}

void CompareView::draw_run(Scene& scene, QRectF area, int index) {
  Ink& ink = scene.ink;
  const RunPtr& run = pane(index).run();
  const bool stretched =
      stretch_->isChecked() && run && run->trace.seconds > 0 && run->trace.seconds < duration();
  TimeAxis own = axis();
  for (double* time : {&own.total, &own.begin, &own.end}) {
    if (stretched) *time *= run->trace.seconds / duration();
  }
  QRectF title = cut_top(area, run ? 37 : 24);
  ink.box(title, theme().tint(side_color(index), 0.1), 5);
  title.adjust(4, 0, -4, 0);
  QRectF row = cut_top(title, 22);
  draw_side_letter(ink, row, index);
  if (run) {
    draw_run_title(scene, row, index, stretched);
    ink.text(title.adjusted(row.left() - title.left(), -3, 0, 0),
             "Bottleneck: " + qs(run->report.bottleneck), small_print());
  } else {
    ink.text(
        row,
        "Keep this run as B and then edit, click a strategy above, open a file as B, or validate.",
        small_print());
  }
  pane(index).draw(scene, area, own);
}

void CompareView::draw(Scene& scene, QRectF area) {
  if (!session().run()) return draw_placeholder(scene.ink, area);
  draw_run_heading(scene, area);
  QRectF legend = cut_bottom(area, 18);
  draw_legend(scene.ink, legend);
  cut_bottom(area, 4);
  const RunPtr& a = pane(0).run();
  const RunPtr& b = pane(1).run();
  QRectF tables = cut_top(area, std::clamp(area.height() * 0.28, 140.0, 200.0));
  cut_top(area, 8);
  if (b) {
    const bool roomy = tables.width() > 800;
    draw_changes(scene,
                 cut_left(tables, roomy ? std::max(560.0, 0.6 * tables.width()) : tables.width()),
                 *a, *b);
    cut_left(tables, 12);
    if (roomy) draw_strategies(scene, tables, marked());
    draw_pauses(scene, area, {a.get(), b.get()});
  } else {
    draw_strategies(scene, tables, marked());
    draw_pauses(scene, area, {a.get()});
  }
  draw_ruler(scene, area);
  const double bottom = area.bottom();
  draw_run(scene, cut_top(area, b ? area.height() / 2 - 2 : area.height() - 28), 0);
  cut_top(area, 4);
  draw_run(scene, area, 1);
  draw_playhead(scene.ink, b ? bottom : area.top());
}

}  // namespace restitch::gui
