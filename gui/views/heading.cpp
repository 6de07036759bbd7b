#include "gui/views/heading.hpp"

#include "gui/model/words.hpp"

namespace restitch::gui {
namespace {

void add_tip(Scene& scene, const QRectF& area, const QString& name, const QString& text) {
  scene.spots.push_back({area, name, [text](QPointF) { return text; }});
}

/// What makes the picture less than it seems.
void draw_warnings(Scene& scene, QRectF& row) {
  const RunPtr& run = scene.session.run();
  if (!run) return;
  const auto warn = [&](const QString& text, const QColor& color, const QString& tip) {
    const QRectF patch = scene.ink.pill(row, text, color, 10);
    if (!patch.isNull()) add_tip(scene, patch, text, tip);
  };
  if (!scene.session.current())
    warn("out of date", theme().nvlink, "This is the last run that worked, from before your edit.");
  if (!run->report.fits) warn("does not fit", theme().danger, memory_text(*run));
  QStringList notes;
  for (const std::string& note : run->report.notes) notes << "<p>" + qs(note).toHtmlEscaped();
  if (!notes.isEmpty()) warn(count_text(notes.size(), "note"), theme().line, notes.join(""));
}

void draw_pause_bar(Scene& scene, QRectF row, const Pause& pause, double full,
                    const std::vector<std::string>& terms, const QString& name) {
  Ink& ink = scene.ink;
  QRectF figures = cut_right(row, 200);
  ink.word(figures, pause_text(pause.likely_s), {.bold = true});
  ink.text(figures,
           QString("%1 to %2, %3")
               .arg(pause_text(pause.low_s), pause_text(pause.high_s),
                    pause.fitted ? "fitted" : "assumed"),
           small_print());
  cut_right(row, 12);
  QStringList lines{qs(pause.stack) + ": " + qs(pause.basis)};
  const auto x = [&](double seconds) { return row.left() + row.width() * seconds / full; };
  QRectF bar = row.adjusted(0, 1, 0, -8);
  for (const auto& [term, seconds] : pause.terms) {
    if (seconds <= 0) continue;
    const QColor color = rank_color(std::ranges::find(terms, term) - terms.begin());
    const QRectF part = cut_left(bar, row.width() * seconds / full);
    ink.fill(part, color);
    ink.label(part, pause_text(seconds), {10, text_on(color), false, Qt::AlignHCenter});
    lines << term_text(term) + ' ' + pause_text(seconds);
  }
  const QPen pen(theme().text, 1.3);
  const double y = row.bottom() - 4;
  ink.line({x(pause.low_s), y}, {x(pause.high_s), y}, pen);
  for (const double end : {pause.low_s, pause.high_s})
    ink.line({x(end), y - 3}, {x(end), y + 3}, pen);
  if (pause.measured_s) {
    ink.dot({x(*pause.measured_s), y}, 3.5, theme().danger);
    lines << "You measured " + pause_text(*pause.measured_s);
  }
  add_tip(scene, row, name, (lines + qs(pause.notes)).join('\n'));
}

}  // namespace

void draw_heading(Scene& scene, QRectF& area, const QString& title, const QString& subtitle,
                  std::vector<Figure> figures, bool of_run) {
  Ink& ink = scene.ink;
  QRectF row = cut_top(area, 44);
  cut_top(area, 8);
  const Type value{.size = 17, .bold = true, .align = Qt::AlignRight};
  const auto width_of = [&](const Figure& figure) {
    return 18 + std::max(Ink::width(figure.value, value), Ink::width(figure.label, small_print()));
  };
  double needed = 0;
  for (const Figure& figure : figures) needed += width_of(figure);
  for (; !figures.empty() && needed > row.width() - 380; figures.pop_back())
    needed -= width_of(figures.back());
  QRectF cells = cut_right(row, needed);
  for (const Figure& figure : figures) {
    QRectF cell = cut_left(cells, width_of(figure));
    add_tip(scene, cell, figure.label, figure.tip);
    ink.text(cut_top(cell, 26), figure.value, value);
    ink.text(cell, figure.label, small_print(Qt::AlignRight));
  }
  QRectF top = cut_top(row, 26);
  const Type big{.size = 19, .bold = true};
  ink.text(cut_left(top, std::min(Ink::width(title, big), top.width() - 170) + 8), title, big);
  if (of_run) draw_warnings(scene, top);
  ink.text(row, subtitle, {.color = theme().muted});
  add_tip(scene, row, "subtitle", subtitle);
}

void draw_run_heading(Scene& scene, QRectF& area) {
  const Run& run = *scene.session.run();
  const Report& report = run.report;
  std::vector<Figure> figures{
      {seconds_text(report.time_s), run.simulated() ? "simulated" : "measured", qs(report.origin)}};
  if (const RunPtr& second = scene.session.comparing().second;
      second && second->simulated() == run.simulated()) {
    figures.push_back({change_text(report.time_s, second->report.time_s), "time against B",
                       "B takes " + seconds_text(second->report.time_s)});
  }
  figures.push_back(
      {ratio_text(report.time_s, report.floor_s), "floor",
       "No plan can beat " + seconds_text(report.floor_s) + ": " + qs(report.floor_cause)});
  if (report.effective_floor_s > 1.005 * report.floor_s) {
    figures.push_back(
        {ratio_text(report.time_s, report.effective_floor_s), "effective floor",
         seconds_text(report.effective_floor_s) +
             " at the rates that the links deliver: " + qs(report.effective_floor_cause)});
  }
  figures.push_back({bytes_text(report.peak_total_bytes), "peak memory", memory_text(run)});
  figures.push_back({bytes_text(report.network_bytes), "network"});
  figures.push_back({bytes_text(report.nvlink_bytes), "NVLink"});
  draw_heading(
      scene, area, qs(report.scenario),
      QString("%1  ·  %2 on %3 (%4)  ·  %5")
          .arg(qs(report.strategy) + (report.timed_as_library ? ", timed as its library" : ""),
               count_text(std::ssize(run.job().workload().ranks), "GPU"),
               count_text(std::ssize(run.nodes), "node"), qs(run.job().cluster().preset),
               count_text(report.operations, "operation")),
      figures);
}

void draw_pauses(Scene& scene, QRectF& area, const std::vector<const Run*>& runs) {
  Ink& ink = scene.ink;
  double full = 0;
  bool measured = false;
  std::vector<std::string> terms;
  for (const Run* run : runs) {
    if (!run->report.pause) continue;
    const Pause& pause = *run->report.pause;
    full = std::max({full, pause.high_s, pause.measured_s.value_or(0)});
    measured |= pause.measured_s.has_value();
    for (const auto& [term, seconds] : pause.terms) {
      if (seconds > 0 && std::ranges::count(terms, term) == 0) terms.push_back(term);
    }
  }
  if (full <= 0) return;
  constexpr double margin = 164;
  for (int i = 0; i < std::ssize(runs); ++i) {
    const std::optional<Pause>& pause = runs[i]->report.pause;
    if (!pause) continue;
    QRectF row = cut_top(area, 23);
    QRectF label = cut_left(row, margin).adjusted(0, 0, -4, -6);
    if (runs.size() > 1) draw_side_letter(ink, label, i);
    ink.word(label, "Pause", {.size = 11, .bold = true});
    ink.text(label, qs(pause->stack), small_print());
    draw_pause_bar(scene, row, *pause, full, terms, i == 0 ? "pause" : "pause of B");
  }
  QRectF legend = cut_top(area, 16).adjusted(margin - 10, 0, 0, 0);
  cut_top(area, 6);
  for (int i = 0; i < std::ssize(terms); ++i) {
    ink.key(legend, term_text(terms[i]), rank_color(i));
    cut_left(legend, -14);
  }
  if (measured) {
    ink.key(legend, "measured", [&](const QRectF& at) {
      ink.dot({at.right() - 4, at.center().y()}, 3.5, theme().danger);
    });
  }
}

void draw_trail_line(Scene& scene, QRectF& area, const QString& remark) {
  const TrailPtr& trail = scene.session.trail();
  if (!trail) return;
  Ink& ink = scene.ink;
  QRectF row = cut_top(area, 22);
  cut_top(area, 6);
  ink.box(row, theme().tint(theme().accent, 0.12), 5);
  const QRectF stop = cut_right(row, 24);
  ink.text(stop, "×", {15, theme().accent, true, Qt::AlignHCenter});
  scene.spots.push_back({stop, "stop following", [](QPointF) { return "Stop following (Escape)"; },
                         [&session = scene.session](QPointF) { session.clear_selection(); }});
  const QString facts = trail->hops.empty() ? "no message carries it"
                                            : QString("%1 among %2, %3 to %4%5")
                                                  .arg(count_text(std::ssize(trail->hops), "hop"),
                                                       count_text(std::ssize(trail->ranks), "rank"),
                                                       seconds_text(trail->time.begin),
                                                       seconds_text(trail->time.end), remark);
  ink.text(cut_right(row, Ink::width(facts, {.size = 11}) + 8), facts, {.size = 11});
  cut_left(row, 8);
  ink.word(row, "Following", {11, theme().accent, true});
  ink.text(row, trail_name(*scene.session.run(), *trail), {.size = 11, .bold = true});
}

void draw_bottleneck_line(Scene& scene, QRectF row) {
  const Run& run = *scene.session.run();
  const QRectF whole = row;
  if (run.bottleneck) draw_bottleneck_mark(scene.ink, cut_left(row, 22).center());
  scene.ink.word(row, "Bottleneck", {.bold = true});
  scene.ink.word(row, qs(run.report.bottleneck), {.color = theme().accent});
  scene.spots.push_back({{whole.topLeft(), row.bottomLeft()},
                         "bottleneck",
                         [](QPointF) { return "Click to select it (B)"; },
                         [&session = scene.session](QPointF) { session.select_bottleneck(); }});
}

void draw_bottleneck_mark(Ink& ink, QPointF at) {
  ink.dot(at, 8.5, theme().paper);
  ink.dot(at, 7, theme().danger);
  ink.text({at - QPointF(7, 7), QSizeF(14, 14)}, "!", {11, theme().paper, true, Qt::AlignHCenter});
}

QColor side_color(int index) { return index == 0 ? theme().accent : QColor(0xd55e00); }

void draw_side_letter(Ink& ink, QRectF& row, int index) {
  ink.pill(row, index == 0 ? "A" : "B", side_color(index), 10);
}

}  // namespace restitch::gui
