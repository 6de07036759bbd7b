#pragma once

#include <QPointer>
#include <QTimer>
#include <cstdint>
#include <functional>
#include <variant>
#include <vector>

#include "gui/data/results.hpp"
#include "gui/data/stamps.hpp"
#include "gui/data/trail.hpp"
#include "gui/model/worker.hpp"

class QTemporaryDir;

namespace restitch::gui {

inline constexpr int stage_count = 6;

/// What is selected, in every view.
struct Selection {
  Rank rank = -1;
  int operation = no_operation;  // of the session's run
  Coordinates element;           // of the session's tensor
  LinkId link = -1;
  std::optional<Interval> range;
  bool by_rank = false;  // the rank was chosen, and does not just follow from the rest
};

/// An error, and where in the text it is, if that is known.
struct Problem {
  QString message;  // empty where all is well
  int status = 0;   // what a command would exit with
  int line = 0;
  QString key;
  QString cause;
};

/// One row of `restitch compare`.
struct Contender {
  QString strategy;
  QString skipped;
  double seconds = 0;
  double extra_bytes = 0;
  double network_bytes = 0;
  double nvlink_bytes = 0;
  bool fits = true;
  bool timed_as_library = false;
};

struct Comparing {
  std::vector<Contender> table;  // fastest first
  RunPtr first;                  // A, where that is not the session's run but a scaled one
  RunPtr second;                 // B, which only the user changes
  QString verdict;               // of a validation
};

enum class Change : std::uint8_t {
  opened,
  text,
  point,
  scenario,
  stamps,
  run,
  comparison,
  results,
  trail,
  cursor,
  status
};

/// The open scenario, all that is computed from it, and the playhead and selection. Nothing here
/// blocks: results arrive later, and watchers hear of them.
class Session : public QObject {
 public:
  /// `program` is the `restitch` that plans and simulates.
  explicit Session(QString program = find_restitch());

  /// `on_change` is called for as long as `owner` lives.
  void watch(QObject* owner, std::function<void(Change)> on_change);

  /// `ask` is asked before the session leaves the text for another; false keeps it.
  void guard_text(std::function<bool()> ask) { may_leave_ = std::move(ask); }
  /// Opens a scenario, plan, trace or results. One that cannot be read leaves the session as it
  /// was.
  void open(const QString& path);
  void open_example(const QString& name, const QString& text);
  /// Whether the text is still an example, which the user has not saved as their own.
  [[nodiscard]] bool is_example() const { return example_; }
  /// Shows a run that is already made.
  void open_run(const RunPtr& run);
  /// Replans after a pause in the typing.
  void edit(const QString& text);
  /// False, with a problem set, where the file cannot be written.
  bool save(const QString& path);
  /// Writes the run as a plan file, or with its times as a trace file.
  void save_run(const QString& path, bool with_trace);
  [[nodiscard]] const QString& text() const { return text_; }
  /// Empty where the text did not come from a scenario file.
  [[nodiscard]] const QString& path() const { return path_; }
  [[nodiscard]] const QString& name() const { return name_; }
  [[nodiscard]] bool modified() const { return text_ != saved_text_; }

  void replan();
  void cancel();
  /// Clears the selection, and a problem that is not about the text.
  void dismiss();
  void show_tensor(int index);

  void show_point(const Point& point);
  /// Writes the point's values into the text, in place of the sweep.
  void keep_point();
  /// While wanted, every point of a sweep is run.
  void want_results(bool wanted);
  /// `vary` is as `restitch advise` takes it, or empty.
  void advise(const QString& vary);
  void show_result(int row);

  /// While wanted, every strategy is run for the table.
  void want_comparison(bool wanted);
  void compare_with_strategy(const QString& strategy);
  /// A scenario, plan or trace.
  void compare_with_file(const QString& path);
  /// Makes the run on screen B.
  void keep_run() {
    if (run_) compare_with_run(run_);
  }
  /// Null leaves no B.
  void compare_with_run(RunPtr run);
  /// The fastest other strategy that is visibly slower than the run, or else any other, or none.
  [[nodiscard]] QString rival() const;
  /// Runs the plan on a back end, and compares measured with simulated.
  void validate(const QString& backend);

  // All of one scenario: the last that worked. `current` tells whether that is the text.
  [[nodiscard]] const ScenarioPtr& scenario() const { return scenario_; }
  [[nodiscard]] const std::shared_ptr<const Stamps>& stamps() const { return stamps_; }
  [[nodiscard]] const QString& stamps_problem() const { return stamps_problem_; }
  [[nodiscard]] const RunPtr& run() const { return run_; }
  [[nodiscard]] const Comparing& comparing() const { return comparing_; }
  [[nodiscard]] bool current() const { return current_; }
  [[nodiscard]] Index points() const { return points_; }
  [[nodiscard]] const Point& point() const { return point_; }
  [[nodiscard]] const ResultsPtr& results() const { return results_; }
  /// Empty where the results are those of the text.
  [[nodiscard]] const QString& results_file() const { return results_file_; }
  /// The row of the results that is open, or -1.
  [[nodiscard]] int result() const;

  [[nodiscard]] const Problem& problem() const { return problem_; }
  void report(const QString& message, int status = 2);
  /// The worker whose progress to show, or null.
  [[nodiscard]] const Worker* working() const;
  [[nodiscard]] bool busy() const { return working() != nullptr || pause_.isActive(); }

  [[nodiscard]] double playhead() const { return playhead_; }
  void set_playhead(double seconds);
  /// How many stages of the stamp map are done, from 0 to `stage_count`.
  [[nodiscard]] double stage() const { return stage_; }
  void set_stage(double stage);
  [[nodiscard]] const Selection& selection() const { return selection_; }
  void clear_selection();
  void select_rank(Rank rank);
  /// Also selects the tensor and element that the operation begins with.
  void select_operation(int operation);
  /// Also follows the element's cell, and selects the operation that delivers it to `receiver`.
  void select_element(Coordinates element, Rank receiver);
  /// The link, or where none is the bottleneck, the longest operation of the critical path.
  void select_bottleneck();
  void select_link(LinkId link);
  void select_range(Interval range);
  void step_rank(int by);
  /// Goes through the operations of the trail, of a chosen rank, or else of the critical path.
  void step_operation(int by);
  /// Shows the tensor's stamps, and finds its trail.
  void follow_tensor(int index);
  /// Null unless a tensor or cell is followed.
  [[nodiscard]] const TrailPtr& trail() const { return trail_; }
  /// Whether there are stamps, and they are those of the run.
  [[nodiscard]] bool stamps_match_run() const {
    return run_ && stamps_ && stamps_->scenario == scenario_;
  }

 private:
  using Folder = std::shared_ptr<QTemporaryDir>;
  using RunTaker = std::function<void(const RunPtr&, const Worker::Exit&, const Folder&)>;

  void notify(Change change);
  Worker make_worker();
  void stop_work();
  void reset(const QString& name, const QString& path, const QString& text);
  void drop_run();
  void plan();
  void take_scenario(ScenarioPtr scenario);
  void take_run(RunPtr run);
  void take_pair(RunPtr first, RunPtr second, QString verdict);
  /// Shows the scenario of a plan, with the plan's own strategy.
  void open_scenario_of(const Plan& plan);
  /// Runs `restitch` on a file or a scenario, and loads its trace.
  void trace(Worker& worker, const QString& activity, QStringList arguments,
             const std::variant<QString, ScenarioPtr>& input, RunTaker take);
  void fill_table();
  void take_results(ResultsPtr results, const QString& file);
  void drop_own_results();
  void list_results(const QString& activity, QStringList arguments, const QByteArray& input);
  void follow_box(int tensor, const std::optional<Box>& box);

  QString program_;
  std::vector<std::pair<QPointer<QObject>, std::function<void(Change)>>> watchers_;

  QString name_, path_, text_, saved_text_;
  QString plan_file_;  // the opened plan or trace, until the text is edited
  bool example_ = false;
  std::function<bool()> may_leave_ = [] { return true; };
  Point point_;
  Index points_ = 1;

  ScenarioPtr scenario_;
  std::shared_ptr<const Stamps> stamps_;
  QString stamps_problem_;
  std::string tensor_name_;
  RunPtr run_;
  Comparing comparing_;
  bool current_ = false;
  bool comparison_wanted_ = false;
  ResultsPtr results_;
  QString results_file_;
  Point advised_;  // that the advice is about
  int result_ = -1;
  bool results_wanted_ = false;
  Problem problem_;

  double playhead_ = 0;
  double stage_ = 1;
  Selection selection_;
  TrailPtr trail_;

  QTimer pause_;
  Worker opener_, planner_, stamper_, tabulator_, rival_, lister_, follower_, saver_;
};

}  // namespace restitch::gui
