#include "gui/model/words.hpp"

#include <QLocale>

#include "restitch/base/quantity.hpp"
#include "restitch/report/pause_text.hpp"

namespace restitch::gui {

QStringList qs(const std::vector<std::string>& texts) {
  QStringList list;
  for (const std::string& text : texts) list << qs(text);
  return list;
}

QString bytes_text(double bytes) { return qs(format_bytes(bytes)); }
QString rate_text(double bytes_per_second) { return qs(format_rate(bytes_per_second)); }
QString seconds_text(double seconds) { return qs(format_seconds(seconds)).replace("us", "µs"); }
QString pause_text(double seconds) { return qs(format_pause(seconds)).replace("us", "µs"); }
QString percent_text(double share) { return QString::number(qRound(share * 100)) + '%'; }

QString ratio_text(double seconds, double floor) {
  if (floor <= 0) return "–";
  const double ratio = seconds / floor;
  return QString::number(ratio, 'f', ratio < 10 ? 2 : ratio < 100 ? 1 : 0) + "×";
}

QString change_text(double now, double before) {
  if (now == before) return "same";
  if (before <= 0) return "new";
  if (now >= 2 * before) return ratio_text(now, before);
  const double percent = 100 * std::abs(now - before) / before;
  if (percent < 0.05) return "<0.1%";
  return (now > before ? "+" : "−") + QString::number(percent, 'f', percent < 10 ? 1 : 0) + '%';
}

QString term_text(const std::string& term) { return qs(term).replace('_', ' '); }

QString count_text(Index count, const QString& noun) {
  const QString number = QLocale(QLocale::English).toString(qint64{count});
  return noun.isEmpty() ? number : number + ' ' + noun + (count == 1 ? "" : "s");
}

QString shape_text(const Shape& shape) {
  QStringList sizes;
  for (const Index size : shape) sizes << QString::number(size);
  return shape.empty() ? "1" : sizes.join(" × ");
}

QString nodes_text(const Run& run, const NodeActivity& nodes) {
  const int last = run.job().topology.node_of(nodes.ranks.back());
  return last == nodes.node ? QString("node %1").arg(last)
                            : QString("nodes %1–%2").arg(nodes.node).arg(last);
}

QString memory_text(const Run& run) {
  const Report& report = run.report;
  const Rank rank = report.peak_total_rank;
  const Index reserved = run.job().footprints[rank].reserved_bytes;
  const Index weights = run.job().resident_bytes(rank);
  return QString("Rank %1 needs %2 of its %3: %4 of tensors, %5 reserved and %6 extra")
      .arg(rank)
      .arg(bytes_text(report.peak_total_bytes), bytes_text(report.gpu_memory_bytes),
           bytes_text(weights), bytes_text(reserved),
           bytes_text(report.peak_total_bytes - weights - reserved));
}

QString operation_title(const Run& run, int id) {
  const Operation& operation = run.operation(id);
  if (operation.kind == OpKind::library && run.plan.schedule.library) {
    return "NCCL's own call: " + qs(run.plan.schedule.library->algorithm);
  }
  QString title = operation.kind == OpKind::transfer ? "send" : qs(name_of(operation.kind));
  if (is_communication(operation.lane)) {
    title += QString(" %1").arg(operation.from.rank);
    const std::size_t shown = std::min<std::size_t>(operation.to.size(), 4);
    for (std::size_t i = 0; i < shown; ++i) title += QString(" → %1").arg(operation.to[i].rank);
    if (shown < operation.to.size())
      title += QString(" → %1 more").arg(operation.to.size() - shown);
  } else {
    title += QString(" on rank %1").arg(operation.from.rank);
  }
  if (operation.bytes() > 0) title += ", " + bytes_text(operation.bytes());
  return run.carries_terms[id] ? title + " to be reduced" : title;
}

QString cargo_text(const Run& run, const Cargo& cargo) {
  const Tensor& tensor = run.job().workload().tensors[cargo.tensor];
  QString text = qs(tensor.name) + ' ' + qs(to_string(cargo.hull));
  if (tensor.count > 1) text += QString(" in %1 of %2 copies").arg(cargo.copies).arg(tensor.count);
  return text;
}

QString trail_name(const Run& run, const Trail& trail) {
  return qs(run.job().workload().tensors[trail.tensor].name) +
         (trail.box ? ' ' + qs(to_string(*trail.box)) : "");
}

QString operation_tip(const Run& run, int id) {
  constexpr std::size_t most = 6;
  QStringList lines = operation_details(run, id);
  const std::vector<Cargo> cargo = cargo_of(run, id);
  for (std::size_t i = 0; i < std::min(most, cargo.size()); ++i)
    lines << "Carries " + cargo_text(run, cargo[i]);
  if (cargo.size() > most) lines << QString("Click to list all %1 tensors").arg(cargo.size());
  return lines.join('\n');
}

QStringList operation_details(const Run& run, int id) {
  const Operation& operation = run.operation(id);
  const Span& span = run.trace.spans[id];
  const double seconds = span.end - span.start;
  QString when = QString("%1 lane, round %2: %3 from %4")
                     .arg(qs(name_of(operation.lane)), QString::number(operation.round),
                          seconds_text(seconds), seconds_text(span.start));
  if (seconds > 0 && operation.bytes() > 0) when += ", " + rate_text(operation.bytes() / seconds);
  return {operation_title(run, id) + (run.on_critical_path[id] ? ", on the critical path" : ""),
          when,
          span.cause == no_operation ? "Waited for nothing"
                                     : "Waited for " + operation_title(run, span.cause)};
}

}  // namespace restitch::gui
