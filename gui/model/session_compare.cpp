#include <QDir>
#include <QFileInfo>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QTemporaryDir>

#include "gui/model/loading.hpp"
#include "gui/model/session.hpp"
#include "gui/model/words.hpp"
#include "restitch/base/files.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/verify/verify.hpp"

// The table of strategies, and B.
namespace restitch::gui {
namespace {

std::vector<Contender> read_table(const QByteArray& json) {
  std::vector<Contender> table;
  const QJsonArray rows = QJsonDocument::fromJson(json)["results"].toArray();
  for (const QJsonValue row : rows) {
    table.push_back({row["strategy"].toString(), row["skipped"].toString(),
                     row["time_s"].toDouble(unlimited), row["peak_extra_bytes"].toDouble(),
                     row["network_bytes"].toDouble(), row["nvlink_bytes"].toDouble(),
                     row["fits"].toBool(true), row["timed_as_library"].toBool()});
  }
  std::stable_sort(table.begin(), table.end(),
                   [](const Contender& a, const Contender& b) { return a.seconds < b.seconds; });
  return table;
}

}  // namespace

QString Session::rival() const {
  QString rival;
  for (const Contender& row : comparing_.table) {
    const Run& run = *run_;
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
      });
}

void Session::compare_with_strategy(const QString& strategy) {
  if (!current_) return;
  problem_ = {};
  trace(rival_, "planning " + strategy, {"run", "--strategy", strategy}, scenario_,
        [this](const RunPtr& run, auto&&...) { compare_with_run(run); });
}

void Session::compare_with_file(const QString& path) {
  if (current_) problem_ = {};
  const QString full = QFileInfo(path).absoluteFilePath();
  rival_.compute("opening " + QFileInfo(path).fileName(), [this, full]() -> Worker::Then {
    const std::string file = full.toStdString();
    const std::string content = read_text(file, limits::plan_file_bytes);
    std::variant<QString, ScenarioPtr> input = full;
    if (is_results(content))
      throw InputError(file + ": B is one run; open a point of these results, and keep that as B");
    if (is_saved(content)) {
      Saved saved = parse_saved(content, file);
      require_valid(saved.plan);
      if (saved.trace) return [this, run = run_of(std::move(saved))] { compare_with_run(run); };
    } else {
      PointDocument at = document_at(load_document(file), {});
      if (at.points > 1)
        throw InputError(file + ": B is one run; open a point of this sweep, and keep that as B");
      input = std::make_shared<const Scenario>(read_scenario(std::move(at.document), file));
    }
    return [this, input] {
      trace(rival_, "running B", {"run"}, input,
            [this](const RunPtr& run, auto&&...) { compare_with_run(run); });
    };
  });
}

void Session::compare_with_run(RunPtr run) {
  rival_.cancel();
  take_pair(nullptr, std::move(run), {});
}

void Session::validate(const QString& backend) {
  if (!current_) return;
  problem_ = {};
  QStringList arguments{"validate", "--backend", backend};
  std::variant<QString, ScenarioPtr> input = plan_file_;
  if (plan_file_.isEmpty()) {
    arguments << "--scale" << "auto";
    input = scenario_;
  }
  trace(rival_, "validating on " + backend, arguments, input,
        [this, validated = run_](const RunPtr& measured, const Worker::Exit& exit,
                                 const Folder& folder) {
          const QJsonDocument result = QJsonDocument::fromJson(exit.output);
          QString verdict = bytes_text(result["checked_bytes"].toDouble()) + " checked, " +
                            QString::number(result["mismatches"].toInteger()) + " wrong";
          if (measured->report.needed_bytes != validated->report.needed_bytes) {
            verdict += ", tensors scaled down to fit";
          }
          if (exit.status != 0) report(exit.message, 1);
          // The very plan that ran, which may be a scaled one, is simulated to stand beside it.
          trace(rival_, "simulating", {"run"}, folder->filePath("trace.json"),
                [=, this, keep = folder](const RunPtr& simulated, auto&&...) {
                  take_pair(run_ == validated ? simulated : nullptr, measured, verdict);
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
