#pragma once

#include <QObject>
#include <QStringList>
#include <QThreadPool>
#include <atomic>
#include <functional>
#include <memory>

class QProcess;

namespace restitch::gui {

/// As the command line has it: 1 for a failed check, 2 for bad input, 3 for anything else.
int exit_status_of(const std::exception& error);

/// Does one thing at a time away from the window's thread. Starting something cancels what was
/// running, whose result is then never delivered. All callbacks run on the window's thread.
class Worker : public QObject {
 public:
  /// What to do with a result, back on the window's thread.
  using Then = std::function<void()>;

  struct Command {
    QString program;
    QStringList arguments;
    QByteArray input;
    QString folder;        // for the child's temporary files
    QString directory;     // to run in; empty: ours
    bool partial = false;  // whether output counts whatever the exit status, as a batch's does
  };
  struct Exit {
    int status = 0;
    QByteArray output;
    QString message;  // its standard error, less progress
  };

  using OnFailure = std::function<void(const QString& message, int status)>;

  Worker(std::function<void()> on_progress, OnFailure on_failure);
  ~Worker() override;

  /// Calls `work` on another thread. An exception from it is a failure.
  void compute(const QString& activity, std::function<Then()> work);
  /// Runs a child `restitch`. A crash or an exit status above 1 is a failure.
  void execute(const QString& activity, const Command& command,
               std::function<void(const Exit&)> done);
  void cancel();

  [[nodiscard]] bool busy() const { return !activity_.isEmpty(); }
  [[nodiscard]] const QString& activity() const { return activity_; }
  /// From 0 to 1, or negative while unknown.
  [[nodiscard]] double fraction() const { return fraction_; }

 private:
  void set_progress(const QString& activity, double fraction);
  void finish(const Then& then);
  void read_errors();

  std::function<void()> on_progress_;
  OnFailure on_failure_;
  QString activity_;
  double fraction_ = -1;
  std::shared_ptr<std::atomic<bool>> cancelled_;
  QProcess* child_ = nullptr;
  QString errors_;
  QThreadPool threads_;
};

/// The `restitch` beside this program, or else the one on PATH.
QString find_restitch();

}  // namespace restitch::gui
