#pragma once

#include <QPointer>
#include <QTimer>
#include <cstdint>
#include <functional>
#include <vector>

#include "gui/data/stamps.hpp"
#include "gui/model/worker.hpp"

class QTemporaryDir;

namespace restitch::gui {

inline constexpr int stage_count = 6;

/// What is selected, in every view.
struct Selection {
  Rank rank = -1;
  int operation = no_operation;  // of the session's run
  Coordinates element;           // of the session's tensor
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
};

struct Comparing {
  std::vector<Contender> table;  // fastest first
  RunPtr first;                  // null: the session's run
  RunPtr second;
  QString verdict;  // of a validation
};

enum class Change : std::uint8_t {
  opened,
  text,
  scenario,
  stamps,
  run,
  comparison,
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

  /// Opens a scenario, plan or trace. One that cannot be read leaves the session as it was.
  void open(const QString& path);
  void open_example(const QString& name, const QString& text);
  /// Shows a run that is already made.
  void open_run(const RunPtr& run);
  /// Replans after a pause in the typing.
  void edit(const QString& text);
  /// False, with a problem set, where the file cannot be written.
  bool save(const QString& path);
  [[nodiscard]] const QString& text() const { return text_; }
  /// Empty where the text did not come from a scenario file.
  [[nodiscard]] const QString& path() const { return path_; }
  [[nodiscard]] const QString& name() const { return name_; }
  [[nodiscard]] bool modified() const { return text_ != saved_text_; }

  void replan();
  void cancel();
  /// Clears the selection, and a problem that is not about the text.
  void dismiss();
  void show_point(Index point);
  void show_tensor(int index);
  /// While wanted, every strategy is run for the table.
  void want_comparison(bool wanted);
  void compare_with_strategy(const QString& strategy);
  void compare_with_file(const QString& path);
  /// Runs the plan on a back end, and compares measured with simulated.
  void validate(const QString& backend);

  // The last results that worked. `current` tells whether they belong to the text.
  [[nodiscard]] const ScenarioPtr& scenario() const { return scenario_; }
  [[nodiscard]] const std::shared_ptr<const Stamps>& stamps() const { return stamps_; }
  [[nodiscard]] const QString& stamps_problem() const { return stamps_problem_; }
  [[nodiscard]] const RunPtr& run() const { return run_; }
  [[nodiscard]] const Comparing& comparing() const { return comparing_; }
  [[nodiscard]] bool current() const { return current_; }
  [[nodiscard]] Index points() const { return points_; }
  [[nodiscard]] Index point() const { return point_; }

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
  void select_rank(Rank rank);
  /// Also selects the tensor and element that the operation begins with.
  void select_operation(int operation);
  /// Also selects the operation that delivers the element to `receiver`.
  void select_element(Coordinates element, Rank receiver);

 private:
  using Folder = std::shared_ptr<QTemporaryDir>;
  using RunTaker = std::function<void(const RunPtr&, const Worker::Exit&, const Folder&)>;

  void notify(Change change);
  Worker make_worker();
  void stop_work();
  void reset(const QString& name, const QString& path, const QString& text);
  void take_scenario(ScenarioPtr scenario);
  void take_run(RunPtr run);
  void take_pair(RunPtr first, RunPtr second, QString verdict);
  void open_plan(const ScenarioPtr& scenario, const QString& path);
  /// Runs `restitch` on `file`, or on the scenario where that is empty, and loads its trace.
  void trace(Worker& worker, const QString& activity, QStringList arguments, const QString& file,
             RunTaker take);
  void fill_table();

  QString program_;
  std::vector<std::pair<QPointer<QObject>, std::function<void(Change)>>> watchers_;

  QString name_, path_, text_, saved_text_;
  QString plan_file_;  // the opened plan or trace, until the text is edited
  Index point_ = 0;
  Index points_ = 1;

  ScenarioPtr scenario_;
  std::shared_ptr<const Stamps> stamps_;
  QString stamps_problem_;
  std::string tensor_name_;
  RunPtr run_;
  Comparing comparing_;
  bool current_ = false;
  bool comparison_wanted_ = false;
  Problem problem_;

  double playhead_ = 0;
  double stage_ = stage_count;
  Selection selection_;

  QTimer pause_;
  Worker opener_, planner_, stamper_, tabulator_, rival_;
};

}  // namespace restitch::gui
