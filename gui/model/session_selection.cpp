#include "gui/model/session.hpp"
#include "restitch/demand/locate.hpp"

// The playhead and the selection, which all views share.
namespace restitch::gui {
namespace {

/// The item `by` places from `now`, going round. Where `now` is none of them, the first or last.
int neighbour_of(const std::vector<int>& items, int now, int by) {
  const auto at = std::ranges::find(items, now);
  if (at == items.end()) return by > 0 ? items.front() : items.back();
  return items[(at - items.begin() + by + items.size()) % items.size()];
}

std::vector<int> operations_of(const Run& run, Rank rank) {
  std::vector<int> ids;
  for (int id = 0; id < std::ssize(run.trace.spans); ++id) {
    const Operation& operation = run.operation(id);
    if (operation.from.rank == rank || std::ranges::count(operation.to, rank, &Place::rank) > 0)
      ids.push_back(id);
  }
  return ids;
}

double middle_of(const Span& span) { return (span.start + span.end) / 2; }

}  // namespace

void Session::set_playhead(double seconds) {
  playhead_ = std::max(0.0, seconds);
  notify(Change::cursor);
}

void Session::set_stage(double stage) {
  stage_ = std::clamp<double>(stage, 0, stage_count);
  notify(Change::cursor);
}

void Session::clear_selection() {
  selection_ = {};
  follower_.cancel();
  if (std::exchange(trail_, nullptr)) notify(Change::trail);
  notify(Change::cursor);
  notify(Change::status);
}

void Session::select_rank(Rank rank) {
  selection_ = {.rank = rank, .by_rank = rank >= 0};
  notify(Change::cursor);
}

void Session::select_operation(int operation) {
  const Operation& chosen = run_->operation(operation);
  selection_ = {.rank = chosen.to.empty() ? chosen.from.rank : chosen.to.front().rank,
                .operation = operation,
                .element = selection_.element};
  if (!trail_ && !chosen.range.empty()) {
    const Extent extent =
        extents_of(run_->job().demand, {chosen.range.begin, chosen.range.begin + 1}).front();
    if (!stamps_ || stamps_->index != extent.tensor) show_tensor(extent.tensor);
    selection_.element = first_element(extent.box);
  }
  notify(Change::cursor);
}

void Session::select_element(Coordinates element, Rank receiver) {
  selection_ = {.rank = receiver, .element = std::move(element)};
  if (stamps_match_run()) {
    selection_.operation =
        delivery_of(*run_, stamps_->index, selection_.element, receiver).value_or(no_operation);
    follow_box(stamps_->index, stamps_->box(stamps_->cell_at(selection_.element)));
  }
  notify(Change::cursor);
}

void Session::select_bottleneck() {
  if (!run_) return;
  if (run_->bottleneck) return select_link(*run_->bottleneck);
  clear_selection();
  const auto longest = std::ranges::max_element(run_->critical, {},
                                                [](const Bar& bar) { return bar.end - bar.start; });
  if (longest == run_->critical.end()) return;
  playhead_ = middle_of(run_->trace.spans[longest->operation]);
  select_operation(longest->operation);
}

void Session::select_link(LinkId link) {
  clear_selection();
  selection_ = {.rank = run_->rank_at(link), .link = link};
  notify(Change::cursor);
}

void Session::select_range(Interval range) {
  if (range.end < range.begin) std::swap(range.begin, range.end);
  selection_ = {};
  if (range.seconds() > 0) selection_.range = range;
  notify(Change::cursor);
}

void Session::step_rank(int by) {
  if (scenario_) select_rank(neighbour_of(scenario_->workload.ranks, selection_.rank, by));
}

void Session::step_operation(int by) {
  if (!run_) return;
  const Selection before = selection_;
  const bool of_rank = before.by_rank && !trail_;
  const std::vector<int> ids = trail_    ? trail_->operations
                               : of_rank ? operations_of(*run_, before.rank)
                                         : critical_path(run_->trace);
  if (ids.empty()) return;
  select_operation(neighbour_of(ids, before.operation, by));
  if (of_rank) std::tie(selection_.rank, selection_.by_rank) = std::pair(before.rank, true);
  set_playhead(middle_of(run_->trace.spans[selection_.operation]));
}

void Session::follow_tensor(int index) {
  selection_ = {};
  show_tensor(index);
  if (run_) follow_box(index, std::nullopt);
  notify(Change::cursor);
}

void Session::follow_box(int tensor, const std::optional<Box>& box) {
  follower_.compute("following the tensor", [=, this, run = run_]() -> Worker::Then {
    return [this, trail = follow(*run, tensor, box)] {
      trail_ = trail;
      if (!trail->hops.empty()) playhead_ = middle_of(run_->trace.spans[trail->hops[0].operation]);
      notify(Change::trail);
      notify(Change::cursor);
    };
  });
}

}  // namespace restitch::gui
