#include <QFileInfo>
#include <QTemporaryDir>

#include "gui/model/loading.hpp"
#include "gui/model/session.hpp"
#include "gui/model/words.hpp"
#include "restitch/base/files.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/verify/verify.hpp"

// From text to results: scenario and stamps on threads, plans and traces in a child `restitch`.
namespace restitch::gui {
namespace {

ScenarioPtr scenario_of(const JobPtr& job) { return {job, &job->scenario}; }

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

}  // namespace

void Session::open(const QString& path) {
  const QFileInfo file(QFileInfo(path).isDir() ? path + "/results.json" : path);
  const QString name = file.fileName();
  const QString full = file.absoluteFilePath();
  opener_.compute("opening " + name, [=, this]() -> Worker::Then {
    const std::string content = read_text(full.toStdString(), limits::plan_file_bytes);
    if (is_results(content)) {
      return [=, this, results = parse_results(content, full.toStdString())] {
        if (current_) report({}, 0);
        take_results(results, full);
      };
    }
    if (!is_saved(content)) {
      if (std::ssize(content) > limits::text_file_bytes) {
        throw InputError(full.toStdString() + ": too large for a scenario");
      }
      return [=, this, text = qs(content)] {
        if (!may_leave_()) return;
        reset(name, full, text);
        plan();
      };
    }
    Saved saved = parse_saved(content, full.toStdString());
    require_valid(saved.plan);
    const Plan heading{saved.plan.job, saved.plan.strategy};
    const RunPtr run = saved.trace ? run_of(std::move(saved)) : nullptr;
    return [=, this] {
      if (!may_leave_()) return;
      open_scenario_of(heading);
      plan_file_ = full;
      if (run) return take_run(run);
      take_scenario(scenario_of(heading.job));
      trace(planner_, "simulating", {"run"}, full,
            [this](const RunPtr& simulated, auto&&...) { take_run(simulated); });
    };
  });
}

void Session::open_run(const RunPtr& run) {
  open_scenario_of(run->plan);
  take_run(run);
}

void Session::open_scenario_of(const Plan& plan) {
  Node document = plan.job->scenario.document;
  if (plan.strategy != plan.job->options().strategy)
    document.set("options.strategy", scalar_node(plan.strategy));
  reset(qs(plan.job->name()) + ".yaml", {}, qs(to_yaml_text(document)));
}

void Session::replan() {
  drop_own_results();
  plan();
}

void Session::plan() {
  stop_work();
  current_ = false;
  plan_file_.clear();
  const std::string origin = (path_.isEmpty() ? name_ : path_).toStdString();
  planner_.compute(
      "reading the scenario",
      [this, origin, text = text_.toStdString(), point = point_]() -> Worker::Then {
        PointDocument at = document_at(parse_document(decode_text(text, origin), origin), point);
        ScenarioPtr scenario;
        QString fault;
        try {
          scenario = std::make_shared<Scenario>(read_scenario(std::move(at.document), origin));
        } catch (const InputError& error) {
          fault = qs(error.what());  // the other points of a sweep may still be legal
        }
        return [=, this, points = at.points] {
          points_ = points;
          point_.index = std::min(point_.index, points - 1);
          report(fault, scenario ? 0 : 2);
          want_results(results_wanted_);
          if (!scenario) return;
          // Beside an older run, the stamps wait for theirs.
          if (!run_) take_scenario(scenario);
          trace(planner_, "planning", {"run"}, scenario,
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
  comparing_ = {.second = comparing_.second};
  selection_ = {.rank = selection_.rank < std::ssize(run_->ranks) ? selection_.rank : -1,
                .element = selection_.element};
  follower_.cancel();
  trail_ = nullptr;
  playhead_ = lively_moment(*run_);
  notify(Change::run);
  notify(Change::comparison);
  notify(Change::trail);
  take_scenario(scenario_of(run_->plan.job));
  want_comparison(comparison_wanted_);
}

void Session::trace(Worker& worker, const QString& activity, QStringList arguments,
                    const std::variant<QString, ScenarioPtr>& input, RunTaker take) {
  // The folder lives for as long as a step that needs it.
  const auto folder = std::make_shared<QTemporaryDir>();
  if (!folder->isValid()) return report("No temporary folder: " + folder->errorString(), 3);
  const QString out = folder->filePath("trace.json");
  if (arguments.front() == "run") arguments << "--no-perfetto";
  const QString* file = std::get_if<QString>(&input);
  arguments << "--json" << "--trace" << out << (file != nullptr ? *file : "-");
  const QByteArray text = file != nullptr ? "" : child_input(*std::get<ScenarioPtr>(input));
  worker.execute(activity, {program_, arguments, text, folder->path()},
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

}  // namespace restitch::gui
