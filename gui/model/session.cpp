#include "gui/model/session.hpp"

#include <QFileInfo>
#include <QRegularExpression>

#include "gui/model/words.hpp"
#include "restitch/base/files.hpp"
#include "restitch/demand/locate.hpp"

// The document, and the cursor that the views share. Results are made in session_work.cpp.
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
      rival_(make_worker()) {
  pause_.setSingleShot(true);
  pause_.setInterval(300);
  connect(&pause_, &QTimer::timeout, this, [this] { replan(); });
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
  for (const Worker* worker : {&opener_, &planner_, &tabulator_, &rival_, &stamper_}) {
    if (worker->busy()) return worker;
  }
  return nullptr;
}

void Session::stop_work() {
  pause_.stop();
  for (Worker* worker : {&opener_, &planner_, &tabulator_, &rival_, &stamper_}) worker->cancel();
}

void Session::cancel() {
  if (!busy()) return;
  stop_work();
  report("Cancelled. Press F5 to plan again.");
}

void Session::dismiss() {
  if (current_) report({}, 0);
  select_rank(-1);
}

void Session::reset(const QString& name, const QString& path, const QString& text) {
  stop_work();
  name_ = name;
  path_ = path;
  text_ = saved_text_ = text;
  plan_file_.clear();
  point_ = 0;
  points_ = 1;
  scenario_ = nullptr;
  stamps_ = nullptr;
  stamps_problem_.clear();
  tensor_name_.clear();
  run_ = nullptr;
  comparing_ = {};
  current_ = false;
  problem_ = {};
  selection_ = {};
  for (const Change change : {Change::text, Change::opened, Change::scenario, Change::stamps,
                              Change::run, Change::comparison, Change::status}) {
    notify(change);
  }
}

void Session::open_example(const QString& name, const QString& text) {
  reset(QFileInfo(name).fileName() + ".yaml", {}, text);
  replan();
}

void Session::edit(const QString& text) {
  if (text == text_) return;
  text_ = text;
  plan_file_.clear();
  current_ = false;
  stop_work();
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
  notify(Change::text);
  if (moved) replan();  // the default name and relative paths follow the file
  return true;
}

void Session::show_point(Index point) {
  if (std::exchange(point_, point) != point) replan();
}

void Session::set_playhead(double seconds) {
  playhead_ = std::max(0.0, seconds);
  notify(Change::cursor);
}

void Session::set_stage(double stage) {
  stage_ = std::clamp<double>(stage, 0, stage_count);
  notify(Change::cursor);
}

void Session::select_rank(Rank rank) {
  selection_ = {.rank = rank};
  notify(Change::cursor);
}

void Session::select_operation(int operation) {
  const Operation& chosen = run_->operation(operation);
  selection_.operation = operation;
  selection_.rank = chosen.to.empty() ? chosen.from.rank : chosen.to.front().rank;
  if (current_ && !chosen.range.empty()) {
    const Range first{chosen.range.begin, chosen.range.begin + 1};
    const Extent extent = extents_of(run_->job().demand, first).front();
    if (!stamps_ || stamps_->index != extent.tensor) show_tensor(extent.tensor);
    selection_.element = first_element(extent.box);
  }
  notify(Change::cursor);
}

void Session::select_element(Coordinates element, Rank receiver) {
  selection_ = {.rank = receiver, .element = std::move(element)};
  if (current_ && stamps_) {
    selection_.operation =
        delivery_of(*run_, stamps_->index, selection_.element, receiver).value_or(no_operation);
  }
  notify(Change::cursor);
}

}  // namespace restitch::gui
