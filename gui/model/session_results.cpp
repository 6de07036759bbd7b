#include <QDir>
#include <QTemporaryDir>

#include "gui/model/loading.hpp"
#include "gui/model/session.hpp"
#include "gui/model/words.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/text.hpp"
#include "restitch/scenario/examples.hpp"

// The points of a sweep, a batch or advice, and which of them is open.
namespace restitch::gui {
namespace {

/// A batch names a file as its command line did. That ran in our folder, or more likely above the
/// results. Empty where the file is not there.
QString find_batch_file(const QString& file, const QString& results_file) {
  QDir folder = QFileInfo(results_file).dir();
  do {
    const QFileInfo found(folder, file);
    if (found.isFile()) return QDir::cleanPath(found.absoluteFilePath());
  } while (folder.cdUp());
  return QFileInfo(file).isFile() ? QFileInfo(file).absoluteFilePath() : QString();
}

}  // namespace

void Session::show_point(const Point& point) {
  if (point == point_ && current_) return;
  point_ = point;
  result_ = -1;
  drop_run();  // which has other values than the form now shows
  notify(Change::point);
  plan();
}

void Session::keep_point() {
  try {
    const QString text = qs(text_at(text_.toStdString(), point_));
    point_ = {};
    edit(text);
    notify(Change::point);
  } catch (const InputError& error) {
    report(qs(error.what()));
  }
}

int Session::result() const {
  if (!results_) return -1;
  const bool own_sweep = results_file_.isEmpty() && !results_->advice;
  return own_sweep && point_.settings.empty() ? static_cast<int>(point_.index) : result_;
}

void Session::take_results(ResultsPtr results, const QString& file) {
  lister_.cancel();
  results_ = std::move(results);
  results_file_ = file;
  result_ = results_ && results_->advice && file.isEmpty() && point_ == advised_ ? 0 : -1;
  notify(Change::results);
}

void Session::drop_own_results() {
  if (results_file_.isEmpty()) take_results(nullptr, {});
}

void Session::list_results(const QString& activity, QStringList arguments,
                           const QByteArray& input) {
  // A batch leaves a file for each point, and the window must not wait while they are removed.
  const Folder folder(new QTemporaryDir, [](QTemporaryDir* spent) {
    QThreadPool::globalInstance()->start([spent] { delete spent; });
  });
  if (!folder->isValid()) return report("No temporary folder: " + folder->errorString(), 3);
  if (arguments.front() == "batch") arguments << "-o" << folder->filePath("out");
  const QString directory = path_.isEmpty() ? "" : QFileInfo(path_).absolutePath();
  lister_.execute(
      activity, {program_, arguments << "--json" << "-", input, folder->path(), directory, true},
      [this, folder](const Worker::Exit& exit) {
        if (exit.output.isEmpty()) return report(exit.message, 1);
        lister_.compute("reading the results", [this, json = exit.output]() -> Worker::Then {
          return [this, results = parse_results(json.toStdString(), "the worker")] {
            take_results(results, {});
          };
        });
      });
}

void Session::want_results(bool wanted) {
  results_wanted_ = wanted;
  if (!wanted || points_ == 1 || results_ || lister_.busy() || pause_.isActive()) return;
  list_results("running the sweep", {"batch"}, text_.toUtf8());
}

void Session::advise(const QString& vary) {
  if (!current_) return report("Advice needs a plan of this text. Mend it, or wait for it.");
  problem_ = {};
  advised_ = point_;
  QStringList arguments{"advise"};
  if (!vary.isEmpty()) arguments << "--vary=" + vary;
  list_results("trying changes", arguments, child_input(*scenario_));
}

void Session::show_result(int row) {
  const ResultsPtr results = results_;
  const QString results_file = results_file_;
  const Result& result = results->rows[row];
  Point point{no_sweep, result.settings};
  if (results_file.isEmpty()) {
    point = results->advice ? advised_ : Point{row};
    if (results->advice) std::ranges::copy(result.settings, std::back_inserter(point.settings));
  } else if (result.file.empty()) {
    const QString open = scenario_ ? qs(scenario_->name) : QFileInfo(name_).completeBaseName();
    if (open != qs(result.scenario)) {
      return report(QString("These results do not name their scenario's file. Open %1 first, and "
                            "then the results.")
                        .arg(qs(result.scenario)));
    }
  } else {
    const QString path = find_batch_file(qs(result.file), results_file);
    const auto example = std::ranges::find(examples(), to_lower(result.file), &Example::name);
    if (path.isEmpty() && example == examples().end())
      return report(qs(result.file) + ", the scenario of this point, is no longer there.");
    try {
      const QString text = qs(path.isEmpty() ? example->text : read_text(path.toStdString()));
      if (path != path_ || text != text_) {
        if (!may_leave_()) return;
        reset(QFileInfo(path.isEmpty() ? qs(result.file) + ".yaml" : path).fileName(), path, text);
        example_ = path.isEmpty();
        take_results(results, results_file);
      }
    } catch (const InputError& error) {
      return report(qs(error.what()));
    }
  }
  show_point(point);
  result_ = row;
  notify(Change::cursor);
}

}  // namespace restitch::gui
