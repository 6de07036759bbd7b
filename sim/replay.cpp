#include "sim/replay.hpp"

#include <queue>
#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/trace/costs.hpp"

namespace restitch::sim {
namespace {

class Replay {
 public:
  Replay(const Job& job, const Schedule& schedule, Network& network, std::span<Span> spans,
         std::atomic<int>& started)
      : job_(job),
        schedule_(schedule),
        steps_(schedule, job.topology.gpus()),
        network_(network),
        spans_(spans),
        started_(started),
        states_(steps_.all().size()),
        ends_reached_(schedule.operations.size()) {
    for (int step = 0; step < std::ssize(states_); ++step) {
      states_[step].operations_left = static_cast<int>(steps_.operations(step).size());
      for (int lane = 0; lane < lane_count; ++lane) {
        const int earlier = steps_.all()[step].after[lane];
        if (earlier == no_step) continue;
        ++states_[step].waits_left;
        states_[step].next_follower[lane] = std::exchange(states_[earlier].first_follower, step);
      }
      if (states_[step].waits_left == 0)
        events_.push({start_seconds(job, steps_.all()[step].rank), Event::step_ready, step});
    }
  }

  void run() {
    network_.run([this](double now, std::span<const int> ended) {
      now_ = now;
      for (const int flow : ended) end_batch(flow);
      // Rounding must not split what is due at one instant into two.
      while (!events_.empty() && events_.top().time <= now * (1 + 1e-14) + 1e-13) {
        const Event event = events_.top();
        events_.pop();
        handle(event);
      }
      return events_.empty() ? unlimited : events_.top().time;
    });
    if (std::ranges::any_of(states_,
                            [](const StepState& state) { return state.operations_left > 0; })) {
      throw BackendError("the simulation ended before the schedule did");
    }
  }

 private:
  struct Event {
    enum Kind : std::uint8_t { step_ready, flow_due, batch_over, local_step_over };

    double time;
    Kind kind;
    int id;

    bool operator<(const Event& other) const {
      return std::tie(other.time, other.kind, other.id) < std::tie(time, kind, id);
    }
  };
  struct StepState {
    int waits_left = 0;
    int operations_left = 0;
    int cause = no_operation;
    // The steps that wait for a step form a list, threaded through their entry for its lane.
    int first_follower = no_step;
    std::array<int, lane_count> next_follower{};
  };

  void handle(const Event& event) {
    switch (event.kind) {
      case Event::step_ready:
        return start_step(event.id);
      case Event::flow_due:
        return start_flow(event.id);
      case Event::batch_over:
        return end_batch(event.id);
      case Event::local_step_over:
        return end_step(event.id, steps_.operations(event.id).back());
    }
  }

  void start_step(int step) {
    const std::span<const int> operations = steps_.operations(step);
    int cause = states_[step].cause;
    if (!is_communication(steps_.all()[step].lane)) {
      double time = now_;
      for (const int id : operations) {
        const double start =
            std::exchange(time, time + cost_of(job_, schedule_, steps_, {id, id + 1}).delay());
        spans_[id] = {start, time, std::exchange(cause, id)};
      }
      started_.fetch_add(static_cast<int>(operations.size()), std::memory_order_relaxed);
      return events_.push({time, Event::local_step_over, step});
    }
    for (std::size_t i = 0; i < operations.size();) {
      const Batch batch = batch_of(schedule_, operations[i]);
      i += batch.last - batch.first;
      if (++ends_reached_[batch.first] < std::ssize(steps_.of_operation(batch.first))) continue;
      for (int id = batch.first; id < batch.last; ++id) spans_[id] = {now_, now_, cause};
      started_.fetch_add(batch.last - batch.first, std::memory_order_relaxed);
      const Cost cost = cost_of(job_, schedule_, steps_, batch);
      events_.push(
          {now_ + cost.delay(), cost.bytes > 0 ? Event::flow_due : Event::batch_over, batch.first});
    }
  }

  void start_flow(int first) {
    const Cost cost = cost_of(job_, schedule_, steps_, batch_of(schedule_, first));
    links_.clear();
    append_links(job_.topology, schedule_.operations[first], links_);
    network_.start(first, links_, cost.bytes, cost.max_rate);
  }

  void end_batch(int first) {
    const Batch batch = batch_of(schedule_, first);
    for (int id = batch.first; id < batch.last; ++id) spans_[id].end = now_;
    for (const int step : steps_.of_operation(first)) {
      states_[step].operations_left -= batch.last - batch.first;
      if (states_[step].operations_left == 0) end_step(step, first);
    }
  }

  void end_step(int step, int last_operation) {
    states_[step].operations_left = 0;
    const auto lane = static_cast<int>(steps_.all()[step].lane);
    for (int follower = states_[step].first_follower; follower != no_step;
         follower = states_[follower].next_follower[lane]) {
      if (--states_[follower].waits_left > 0) continue;
      states_[follower].cause = last_operation;
      events_.push({now_, Event::step_ready, follower});
    }
  }

  const Job& job_;
  const Schedule& schedule_;
  Steps steps_;
  Network& network_;
  std::span<Span> spans_;
  std::atomic<int>& started_;
  std::vector<StepState> states_;
  std::vector<int> ends_reached_;  // by the first operation of a batch
  std::priority_queue<Event> events_;
  std::vector<LinkId> links_;
  double now_ = 0;
};

}  // namespace

void replay(const Job& job, const Schedule& schedule, Network& network, std::span<Span> spans,
            std::atomic<int>& started) {
  Replay(job, schedule, network, spans, started).run();
}

}  // namespace restitch::sim
