#include <QDir>
#include <QFileInfo>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QTemporaryDir>

#include "gui/model/session.hpp"
#include "gui/model/words.hpp"
#include "restitch/base/files.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/scenario/sweep.hpp"
#include "restitch/verify/verify.hpp"

// From text to results: scenario and stamps on threads, plans and traces in a child `restitch`.
namespace restitch::gui {
namespace {

RunPtr run_of(Saved saved) {
  Report report = make_report(saved.plan, *saved.trace);
  return index_run(std::move(saved.plan), std::move(*saved.trace), std::move(report));
}

ScenarioPtr scenario_of(const JobPtr& job) { return {job, &job->scenario}; }

QByteArray child_input(const Scenario& scenario) {
  return QByteArray::fromStdString(to_json_text(scenario.document));
}

/// A moment near the middle of the run at which as many kinds of link as possible are busy.
double lively_moment(const Run& run) {
  double best = 0;
  double most = -1;
  for (int i = 0; i < 200; ++i) {
    const double share = (i + 0.5) / 200;
    const double time = share * run.trace.seconds;
    double score = 1 - std::abs(share - 0.58);
    for (const Curve* curve : {&run.network, &run.nvlink}) {
      const double level = curve->level(time);
      if (level > 0) score += (curve == &run.network ? 2 : 1) + 0.3 * level / curve->peak();
    }
    if (score > most) std::tie(best, most) = std::pair(time, score);
  }
  return best;
}

std::vector<Contender> read_table(const QByteArray& json) {
  std::vector<Contender> table;
  const QJsonArray rows = QJsonDocument::fromJson(json)["results"].toArray();
  for (const QJsonValue row : rows) {
    table.push_back({row["strategy"].toString(), row["skipped"].toString(),
                     row["time_s"].toDouble(unlimited), row["peak_extra_bytes"].toDouble(),
                     row["network_bytes"].toDouble(), row["nvlink_bytes"].toDouble()});
  }
  std::stable_sort(table.begin(), table.end(),
                   [](const Contender& a, const Contender& b) { return a.seconds < b.seconds; });
  return table;
}

/// The fastest other strategy that is visibly slower than the run, or else any other.
QString rival_of(const std::vector<Contender>& table, const Run& run) {
  QString rival;
  for (const Contender& row : table) {
    if (!row.skipped.isEmpty() || row.strategy == qs(run.plan.strategy)) continue;
    // A prediction has no operations to lay on a timeline.
    const std::vector<Strategy>& known = fixed_strategies(run.job().workload());
    if (std::any_of(known.begin(), known.end(), [&](const Strategy& strategy) {
          return strategy.predicts_only && qs(strategy.name) == row.strategy;
        }))
      continue;
    if (row.seconds > 1.1 * run.trace.seconds) return row.strategy;
    if (rival.isEmpty()) rival = row.strategy;
  }
  return rival;
}

}  // namespace

void Session::open(const QString& path) {
  const QFileInfo file(path);
  const QString name = file.fileName();
  const QString full = file.absoluteFilePath();
  opener_.compute("opening " + name, [=, this]() -> Worker::Then {
    const std::string content = read_text(full.toStdString(), limits::plan_file_bytes);
    if (!is_saved(content)) {
      if (std::ssize(content) > limits::text_file_bytes) {
        throw InputError(full.toStdString() + ": too large for a scenario");
      }
      return [=, this, text = qs(content)] {
        reset(name, full, text);
        replan();
      };
    }
    Saved saved = parse_saved(content, full.toStdString());
    require_valid(saved.plan);
    const ScenarioPtr scenario = scenario_of(saved.plan.job);
    const RunPtr run = saved.trace ? run_of(std::move(saved)) : nullptr;
    return [=, this] {
      run ? open_run(run) : open_plan(scenario, full);
      plan_file_ = full;
    };
  });
}

void Session::open_run(const RunPtr& run) {
  const ScenarioPtr scenario = scenario_of(run->plan.job);
  reset(qs(scenario->name) + ".yaml", {}, qs(to_yaml_text(scenario->document)));
  take_scenario(scenario);
  take_run(run);
}

void Session::open_plan(const ScenarioPtr& scenario, const QString& path) {
  reset(qs(scenario->name) + ".yaml", {}, qs(to_yaml_text(scenario->document)));
  take_scenario(scenario);
  trace(planner_, "simulating", {"run"}, path,
        [this](const RunPtr& run, auto&&...) { take_run(run); });
}

void Session::replan() {
  stop_work();
  current_ = false;
  plan_file_.clear();
  const std::string origin = (path_.isEmpty() ? name_ : path_).toStdString();
  planner_.compute("reading the scenario",
                   [this, origin, text = text_.toStdString(), wanted = point_]() -> Worker::Then {
                     const Sweep sweep(parse_document(decode_text(text, origin), origin));
                     const Index points = sweep.size();
                     const Index point = std::min(wanted, points - 1);
                     auto scenario =
                         std::make_shared<Scenario>(read_scenario(sweep.document(point), origin));
                     return [=, this] {
                       points_ = points;
                       point_ = point;
                       problem_ = {};
                       take_scenario(scenario);
                       trace(planner_, "planning", {"run"}, {},
                             [this](const RunPtr& run, auto&&...) { take_run(run); });
                     };
                   });
}

void Session::take_scenario(ScenarioPtr scenario) {
  scenario_ = std::move(scenario);
  notify(Change::scenario);
  const std::vector<Tensor>& tensors = scenario_->workload.tensors;
  const auto same = std::find_if(tensors.begin(), tensors.end(),
                                 [&](const Tensor& tensor) { return tensor.name == tensor_name_; });
  show_tensor(same != tensors.end() ? static_cast<int>(same - tensors.begin())
                                    : telling_tensor(scenario_->workload));
}

void Session::show_tensor(int index) {
  if (!scenario_) return;
  const bool exists = index < std::ssize(scenario_->workload.tensors);
  if (exists) tensor_name_ = scenario_->workload.tensors[index].name;
  stamper_.compute("stamping", [=, this, scenario = scenario_]() -> Worker::Then {
    if (!exists || volume(scenario->workload.tensors[index].shape()) == 0) {
      throw InputError("No data moves, so there is nothing to stamp.");
    }
    auto stamps = std::make_shared<Stamps>(
        Stamps{scenario, index, make_stamp_map(scenario->workload.tensors[index])});
    return [this, stamps] {
      stamps_ = stamps;
      stamps_problem_.clear();
      notify(Change::stamps);
    };
  });
}

void Session::take_run(RunPtr run) {
  run_ = std::move(run);
  current_ = true;
  comparing_ = {};
  selection_.operation = no_operation;
  if (selection_.rank >= std::ssize(run_->ranks)) selection_.rank = -1;
  playhead_ = lively_moment(*run_);
  notify(Change::run);
  notify(Change::comparison);
  want_comparison(comparison_wanted_);
}

void Session::trace(Worker& worker, const QString& activity, QStringList arguments,
                    const QString& file, RunTaker take) {
  // The folder lives for as long as a step that needs it.
  const auto folder = std::make_shared<QTemporaryDir>();
  if (!folder->isValid()) return report("No temporary folder: " + folder->errorString(), 3);
  const QString out = folder->filePath("trace.json");
  if (arguments.front() == "run") arguments << "--no-perfetto";
  arguments << "--json" << "--trace" << out << (file.isEmpty() ? "-" : file);
  const QByteArray input = file.isEmpty() ? child_input(*scenario_) : QByteArray();
  worker.execute(activity, {program_, arguments, input, folder->path()},
                 [=, this, &worker, take = std::move(take)](const Worker::Exit& exit) {
                   // An unmet expectation or a mismatch still leaves a trace to look at.
                   if (exit.status != 0 && !QFileInfo::exists(out)) return report(exit.message, 1);
                   worker.compute("loading the trace", [=]() -> Worker::Then {
                     Saved saved = load_saved(out.toStdString());
                     if (!saved.trace) throw BackendError("the worker wrote no trace");
                     return [=, run = run_of(std::move(saved))] { take(run, exit, folder); };
                   });
                 });
}

void Session::want_comparison(bool wanted) {
  comparison_wanted_ = wanted;
  if (wanted && current_ && comparing_.table.empty() && !tabulator_.busy()) fill_table();
}

void Session::fill_table() {
  tabulator_.execute(
      "comparing strategies",
      {program_, {"compare", "--json", "-"}, child_input(*scenario_), QDir::tempPath()},
      [this](const Worker::Exit& exit) {
        comparing_.table = read_table(exit.output);
        if (comparing_.table.empty()) return report(exit.message, 1);
        notify(Change::comparison);
        const QString rival = rival_of(comparing_.table, *run_);
        if (rival.isEmpty() || comparing_.second || rival_.busy()) return;
        compare_with_strategy(rival);
      });
}

void Session::compare_with_strategy(const QString& strategy) {
  if (!current_) return;
  problem_ = {};
  trace(rival_, "planning " + strategy, {"run", "--strategy", strategy}, {},
        [this](const RunPtr& run, auto&&...) { take_pair(nullptr, run, {}); });
}

void Session::compare_with_file(const QString& path) {
  if (!current_) return;
  problem_ = {};
  rival_.compute("opening " + QFileInfo(path).fileName(), [this, path]() -> Worker::Then {
    Saved saved = load_saved(path.toStdString());
    require_valid(saved.plan);
    if (saved.trace) return [this, run = run_of(std::move(saved))] { take_pair(nullptr, run, {}); };
    return [this, path] {
      trace(rival_, "simulating", {"run"}, QFileInfo(path).absoluteFilePath(),
            [this](const RunPtr& run, auto&&...) { take_pair(nullptr, run, {}); });
    };
  });
}

void Session::validate(const QString& backend) {
  if (!current_) return;
  problem_ = {};
  QStringList arguments{"validate", "--backend", backend};
  if (plan_file_.isEmpty()) arguments << "--scale" << "auto";
  trace(rival_, "validating on " + backend, arguments, plan_file_,
        [this](const RunPtr& measured, const Worker::Exit& exit, const Folder& folder) {
          const QJsonDocument result = QJsonDocument::fromJson(exit.output);
          QString verdict = bytes_text(result["checked_bytes"].toDouble()) + " checked, " +
                            QString::number(result["mismatches"].toInteger()) + " wrong";
          if (measured->report.needed_bytes != run_->report.needed_bytes) {
            verdict += ", tensors scaled down to fit";
          }
          if (exit.status != 0) report(exit.message, 1);
          // The very plan that ran, which may be a scaled one, is simulated to stand beside it.
          trace(rival_, "simulating", {"run"}, folder->filePath("trace.json"),
                [=, this, keep = folder](const RunPtr& simulated, auto&&...) {
                  take_pair(simulated, measured, verdict);
                });
        });
}

void Session::take_pair(RunPtr first, RunPtr second, QString verdict) {
  comparing_.first = std::move(first);
  comparing_.second = std::move(second);
  comparing_.verdict = std::move(verdict);
  notify(Change::comparison);
}

}  // namespace restitch::gui
