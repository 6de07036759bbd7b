#include "gui/model/session.hpp"

#include <QFileInfo>
#include <QRegularExpression>

#include "gui/model/words.hpp"
#include "restitch/base/files.hpp"
#include "restitch/export/perfetto.hpp"

// The document. What is made of it is in the other session_*.cpp.
namespace restitch::gui {

Session::Session(QString program)
    : program_(std::move(program)),
      opener_(make_worker()),
      planner_(make_worker()),
      stamper_([this] { notify(Change::status); },
               [this](const QString& message, int) {
                 stamps_ = nullptr;
                 stamps_problem_ = message;
                 notify(Change::stamps);
               }),
      tabulator_(make_worker()),
      rival_(make_worker()),
      lister_(make_worker()),
      follower_(make_worker()),
      saver_(make_worker()) {
  pause_.setSingleShot(true);
  pause_.setInterval(300);
  connect(&pause_, &QTimer::timeout, this, [this] { plan(); });
}

Worker Session::make_worker() {
  return {[this] { notify(Change::status); },
          [this](const QString& message, int status) { report(message, status); }};
}

void Session::watch(QObject* owner, std::function<void(Change)> on_change) {
  watchers_.emplace_back(owner, std::move(on_change));
}

void Session::notify(Change change) {
  for (const auto& [owner, on_change] : watchers_) {
    if (owner) on_change(change);
  }
}

void Session::report(const QString& message, int status) {
  problem_ = {message, status};
  const QRegularExpression located(
      '^' + QRegularExpression::escape(name_) + R"((?::(\d+))?(?::\d+)?: (?:([\w.-]+): )?(.*))",
      QRegularExpression::DotMatchesEverythingOption);
  const QString folder = path_.left(path_.size() - name_.size());
  const QString brief = message.startsWith(path_) ? message.mid(folder.size()) : message;
  if (const auto match = located.match(brief); match.hasMatch()) {
    problem_ = {brief, status, match.captured(1).toInt(), match.captured(2), match.captured(3)};
  }
  notify(Change::status);
}

const Worker* Session::working() const {
  for (const Worker* worker :
       {&opener_, &planner_, &lister_, &tabulator_, &rival_, &stamper_, &follower_, &saver_}) {
    if (worker->busy()) return worker;
  }
  return nullptr;
}

void Session::stop_work() {
  pause_.stop();
  for (Worker* worker : {&opener_, &planner_, &tabulator_}) worker->cancel();
}

void Session::cancel() {
  if (!busy()) return;
  stop_work();
  for (Worker* worker : {&rival_, &lister_, &stamper_, &follower_}) worker->cancel();
  report("Cancelled. Press F5 to plan again.");
}

void Session::dismiss() {
  if (current_) report({}, 0);
  clear_selection();
}

void Session::drop_run() {
  stop_work();
  stamper_.cancel();
  follower_.cancel();
  plan_file_.clear();
  scenario_ = nullptr;
  stamps_ = nullptr;
  stamps_problem_.clear();
  run_ = nullptr;
  comparing_ = {.second = comparing_.second};
  current_ = false;
  problem_ = {};
  selection_ = {};
  trail_ = nullptr;
  for (const Change change : {Change::scenario, Change::stamps, Change::run, Change::comparison,
                              Change::trail, Change::status}) {
    notify(change);
  }
}

void Session::reset(const QString& name, const QString& path, const QString& text) {
  name_ = name;
  path_ = path;
  text_ = saved_text_ = text;
  example_ = false;
  point_ = {};
  points_ = 1;
  tensor_name_.clear();
  stage_ = 1;
  drop_run();
  take_results(nullptr, {});
  for (const Change change : {Change::text, Change::opened, Change::cursor}) notify(change);
}

void Session::open_example(const QString& name, const QString& text) {
  reset(QFileInfo(name).fileName() + ".yaml", {}, text);
  example_ = true;
  plan();
}

void Session::edit(const QString& text) {
  if (text == text_) return;
  text_ = text;
  plan_file_.clear();
  current_ = false;
  stop_work();
  drop_own_results();
  result_ = -1;
  pause_.start();
  notify(Change::text);
  notify(Change::status);
}

bool Session::save(const QString& path) {
  try {
    write_atomically(path.toStdString(), text_.toStdString());
  } catch (const InputError& error) {
    report(qs(error.what()));
    return false;
  }
  const QFileInfo file(path);
  const bool moved = file.absoluteFilePath() != path_;
  path_ = file.absoluteFilePath();
  name_ = file.fileName();
  saved_text_ = text_;
  example_ = false;
  notify(Change::text);
  if (moved) replan();  // the default name and relative paths follow the file
  return true;
}

void Session::save_run(const QString& path, bool with_trace) {
  if (!current_) return report("There is no plan of this text to save. Mend it, or wait for it.");
  saver_.compute("saving " + QFileInfo(path).fileName(),
                 [with_trace, run = run_, file = path.toStdString(),
                  scenario = path_.toStdString()]() -> Worker::Then {
                   if (!scenario.empty()) refuse_overwriting(scenario, file);
                   write_atomically(file, [&](std::ostream& out) {
                     if (!with_trace) return write_saved(out, run->plan);
                     write_saved(out, run->plan, &run->trace,
                                 perfetto_events(run->plan, run->trace));
                   });
                   return [] {};
                 });
}

}  // namespace restitch::gui
