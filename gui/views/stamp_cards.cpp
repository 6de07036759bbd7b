#include <cmath>

#include "gui/model/words.hpp"
#include "gui/views/stamp_parts.hpp"

namespace restitch::gui {
namespace {

void draw_local_cell(Ink& ink, QRectF& row, const LocalCell& cell, const QString& prefix = {}) {
  if (ink.pill(row, prefix + QString::number(cell.rank), rank_color(cell.rank), 10).isNull())
    return;
  ink.word(row, qs(coordinates_text(cell.at)), {.size = 11});
}

/// The receivers of a route, as many as fit.
void draw_receivers(Ink& ink, QRectF row, const Route& route, const QString& prefix = {}) {
  if (route.to.empty()) return ink.word(row, "only reduces", small_print());
  ink.word(row, "→", small_print());
  for (std::size_t i = 0; i < route.to.size(); ++i) {
    if (i > 0 && row.width() < 100) {
      return ink.word(row, QString("+%1").arg(route.to.size() - i), small_print());
    }
    draw_local_cell(ink, row, route.to[i], i == 0 ? prefix : "");
  }
}

bool reaches(const Route& route, Rank rank) {
  return std::any_of(route.to.begin(), route.to.end(),
                     [&](const LocalCell& to) { return to.rank == rank; });
}

QString arrival_text(const Session& session, const StampFocus& focus) {
  if (!session.stamps_match_run()) return "once planned";
  const Run& run = *session.run();
  const auto id = delivery_of(run, focus.stamps.index, focus.element, focus.receiver());
  if (!id) return "within " + seconds_text(run.trace.seconds);
  const Span& span = run.trace.spans[*id];
  const double now = session.playhead();
  return QString("at rank %1 after %2 by %3 (%4)")
      .arg(QString::number(focus.receiver()), seconds_text(span.end), qs(run.plan.strategy),
           now >= span.end     ? "arrived"
           : now >= span.start ? "in flight"
                               : "still to come");
}

}  // namespace

void draw_cell_card(Scene& scene, QRectF area, const StampFocus& focus) {
  Ink& ink = scene.ink;
  const StampMap& map = focus.stamps.map;
  const Tensor& tensor = focus.stamps.tensor();
  const LocalCell origin = focus.origin(focus.cell);
  const Box box = focus.stamps.box(focus.cell);
  ink.card(area);
  area.adjust(12, 8, -12, -6);
  QRectF row = cut_top(area, 22);
  ink.word(row, "Cell " + qs(coordinates_text(unravel(focus.cell, map.grid))),
           {14, theme().text, true});
  const int size = size_of(wire_dtype(tensor.source.dtype, tensor.target.dtype));
  ink.text(row, qs(to_string(box)) + ", " + bytes_text(volume(box) * size),
           small_print(Qt::AlignRight));
  const double height = std::min(30.0, area.height() / 5);
  const auto next_row = [&](const QString& title) {
    row = cut_top(area, height);
    ink.text(cut_left(row, 66), title, small_print());
  };
  const auto formula = [&](const QString& text) {
    scene.spots.push_back({.area = row, .tip = [text](QPointF) { return text; }});
    if (!ink.label(row, text, {13, theme().text, true})) ink.text(row, text, {.size = 10});
  };
  next_row("Held by");
  draw_local_cell(ink, row, origin, "rank ");
  next_row("Stamp");
  formula(qs(encoding_text(map, origin)));
  next_row("Decode");
  formula(qs(decoding_text(map, origin)));
  next_row("Route");
  if (const Route* route = focus.stamps.route_of(focus.cell, focus.receiver())) {
    draw_local_cell(ink, row, route->from, "rank ");
    draw_receivers(ink, row, *route, "rank ");
  }
  next_row("Arrives");
  ink.text(row, arrival_text(scene.session, focus), {.size = 11});
}

void draw_route_table(Scene& scene, QRectF area, const StampFocus& focus, int& page_shift) {
  Ink& ink = scene.ink;
  const std::vector<Route>& routes = focus.stamps.map.routes;
  ink.card(area);
  area.adjust(12, 8, -12, -6);
  QRectF title = cut_top(area, 24);
  std::size_t fan_out = 1;
  for (const Route& route : routes) fan_out = std::max(fan_out, route.to.size());
  const double least_width = 50 + (fan_out > 1 ? 34 : 0) +
                             2 * (Ink::width(qs(coordinates_text(focus.stamps.map.grid)), {}) +
                                  Ink::width(QString::number(focus.receiver()), {}) + 18);
  const Index count = std::ssize(routes);
  const Index most_rows = std::max(1, static_cast<int>(area.height() / 21));
  const Index columns = std::clamp<Index>(static_cast<Index>(area.width() / least_width), 1,
                                          std::max<Index>(1, ceil_div(count, most_rows)));
  const Index rows = std::clamp<Index>(ceil_div(count, columns), 1, most_rows);
  const Route* selected = focus.stamps.route_of(focus.cell, focus.receiver());
  const Index home = selected != nullptr ? (selected - routes.data()) / (rows * columns) : 0;
  const Index pages = std::max<Index>(1, ceil_div(count, rows * columns));
  const Index page = std::clamp<Index>(home + page_shift, 0, pages - 1);
  page_shift = static_cast<int>(page - home);

  ink.word(title, "Routes", {14, theme().text, true});
  if (pages > 1) {
    for (const int by : {1, -1}) {
      const QRectF button = cut_right(title, 20);
      ink.text(button, by > 0 ? "›" : "‹", {16, theme().accent, true, Qt::AlignHCenter});
      scene.spots.push_back(
          {button, by > 0 ? "next routes" : "previous routes", {}, [&page_shift, by](QPointF) {
             page_shift += by;
           }});
    }
  }
  const double gathered = focus.done(Stage::all_gather);
  const QString known = gathered > 0 ? count_text(count, "route") + ", on every rank"
                        : focus.done(Stage::decode) > 0
                            ? QString("what rank %1 has decoded").arg(focus.receiver())
                            : "none known yet";
  ink.text(title, pages > 1 ? known + QString(";  page %1 of %2").arg(page + 1).arg(pages) : known,
           small_print(Qt::AlignRight));

  const QSizeF size(area.width() / columns, std::min(28.0, area.height() / rows));
  const Index first = page * rows * columns;
  const Index shown = std::min(rows * columns, count - first);
  for (Index i = 0; i < shown; ++i) {
    const Route& route = routes[first + i];
    const Index column = i / rows;
    QRectF row(area.topLeft() + QPointF(column * size.width(), i % rows * size.height()), size);
    const double turn = (i + 0.5) / shown;
    const bool decoded = reaches(route, focus.receiver()) && focus.done(Stage::decode) > turn;
    if (gathered < turn && !decoded) {
      ink.box({row.left(), row.center().y() - 3, row.width() - 24, 6},
              mix(theme().card, theme().line, 0.6), 3);
      continue;
    }
    if (&route == selected)
      ink.box(row.adjusted(-4, 0, -6, 0), with_alpha(theme().accent, 0.15), 6);
    const Rank receiver = route.to.empty() ? -1 : route.to.front().rank;
    scene.spots.push_back({row,
                           QString("route %1").arg(first + i),
                           {},
                           [&session = scene.session, &page_shift, receiver,
                            element = first_element(focus.stamps.box(route.cell))](QPointF) {
                             page_shift = 0;
                             session.select_element(element, receiver);
                           }});
    draw_local_cell(ink, row, route.from);
    draw_receivers(ink, row, route);
  }
}

}  // namespace restitch::gui
