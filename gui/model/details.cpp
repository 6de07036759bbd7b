#include "gui/model/details.hpp"

#include "gui/data/totals.hpp"
#include "gui/model/words.hpp"

namespace restitch::gui {
namespace {

Details range_details(Session& session, Interval range) {
  const RunPtr run = session.run();
  const Totals totals = totals_of(*run, range);
  Details details{.title = QString("%1, from %2 to %3")
                               .arg(seconds_text(range.seconds()), seconds_text(range.begin),
                                    seconds_text(range.end)),
                  .note = "An operation counts with the share of its time that lies in the range",
                  .heading = count_text(std::ssize(totals.links), "link") + ", by mean load",
                  .count = std::ssize(totals.links)};
  static constexpr std::array names{"pack", "network", "NVLink", "unpack, reduce"};
  for (int lane = 0; lane < lane_count; ++lane) {
    const Totals::Phase& phase = totals.phases[lane];
    details.phases.push_back({names[lane], bytes_text(std::round(phase.bytes)) + ", " +
                                               seconds_text(phase.critical_seconds) + " critical"});
  }
  details.entry = [&session, run, links = totals.links](Index i) -> Details::Entry {
    const Totals::LinkUse use = links[i];
    return {qs(run->job().topology.describe(use.link)),
            bytes_text(std::round(use.bytes)) + ", " + percent_text(use.load),
            [&session, use] { session.select_link(use.link); }};
  };
  return details;
}

Details link_details(Session& session, LinkId link) {
  const Run& run = *session.run();
  const Topology& topology = run.job().topology;
  std::vector<Traffic> pairs;
  for (const Traffic& pair : run.traffic) {
    if (pair.bytes > 0 && run.crosses(pair.from, pair.to, link)) pairs.push_back(pair);
  }
  std::ranges::sort(pairs, {}, [](const Traffic& t) { return std::tuple(-t.bytes, t.from, t.to); });
  const double bytes = run.links[link].area(run.trace.seconds);
  return {.title = qs(topology.describe(link)) + (link == run.bottleneck ? ": the bottleneck" : ""),
          .note = QString("%1 in all, %2 on average, of a nominal %3")
                      .arg(bytes_text(std::round(bytes)), rate_text(bytes / run.trace.seconds),
                           rate_text(topology.links()[link].bandwidth)),
          .heading = "Used by " + count_text(std::ssize(pairs), "pair") + " of ranks",
          .count = std::ssize(pairs),
          .entry = [&session, pairs](Index i) -> Details::Entry {
            const Traffic pair = pairs[i];
            return {QString("rank %1 → rank %2").arg(pair.from).arg(pair.to),
                    bytes_text(pair.bytes), [&session, pair] { session.select_rank(pair.from); }};
          }};
}

Details operation_list(Session& session, int id) {
  const RunPtr run = session.run();
  const QStringList lines = operation_details(*run, id);
  std::vector<Cargo> cargo = cargo_of(*run, id);
  if (const TrailPtr& trail = session.trail())
    std::ranges::stable_partition(cargo, [&](const Cargo& c) { return c.tensor == trail->tensor; });
  Details details{.title = lines[0],
                  .note = lines[1],
                  .lead = {lines[2]},
                  .heading = "Carries " + count_text(std::ssize(cargo), "tensor"),
                  .count = std::ssize(cargo)};
  if (const int cause = run->trace.spans[id].cause; cause != no_operation)
    details.lead.select = [&session, cause] { session.select_operation(cause); };
  details.entry = [&session, run, cargo](Index i) -> Details::Entry {
    return {cargo_text(*run, cargo[i]), bytes_text(cargo[i].bytes),
            [&session, tensor = cargo[i].tensor] { session.follow_tensor(tensor); }};
  };
  return details;
}

Details trail_details(Session& session) {
  const RunPtr run = session.run();
  const TrailPtr trail = session.trail();
  return {
      .title = trail_name(*run, *trail),
      .note = count_text(std::ssize(trail->operations), "operation") + ", local ones included",
      .heading = count_text(std::ssize(trail->hops), "hop") + ", by start",
      .count = std::ssize(trail->hops),
      .entry = [&session, run, trail](Index i) -> Details::Entry {
        const Hop hop = trail->hops[i];
        const Span& span = run->trace.spans[hop.operation];
        return {
            QString("rank %1 → rank %2 over %3, %5 from %4")
                .arg(hop.from)
                .arg(hop.to)
                .arg(run->job().topology.same_domain(hop.from, hop.to) ? "NVLink" : "the network",
                     seconds_text(span.start), seconds_text(span.end - span.start)),
            bytes_text(hop.bytes), [&session, hop] { session.select_operation(hop.operation); }};
      }};
}

}  // namespace

QString Details::text() const {
  QStringList lines{title, note};
  if (!lead.name.isEmpty()) lines << lead.name;
  for (const Entry& phase : phases) lines << phase.name + '\t' + phase.value;
  lines << heading;
  for (Index i = 0; i < count; ++i) {
    const Entry item = entry(i);
    lines << item.name + '\t' + item.value;
  }
  return lines.join('\n') + '\n';
}

Details details_of(Session& session) {
  const Selection& selection = session.selection();
  if (!session.run()) return {};
  if (selection.range) return range_details(session, *selection.range);
  if (selection.link >= 0) return link_details(session, selection.link);
  if (selection.operation != no_operation) return operation_list(session, selection.operation);
  return session.trail() ? trail_details(session) : Details{};
}

}  // namespace restitch::gui
