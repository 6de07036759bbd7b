#include "gui/model/worker.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <QCoreApplication>
#include <QProcess>
#include <QStandardPaths>
#include <csignal>
#include <stdexcept>

#include "gui/model/words.hpp"
#include "restitch/base/progress.hpp"

namespace restitch::gui {

int exit_status_of(const std::exception& error) {
  if (dynamic_cast<const CheckFailed*>(&error) != nullptr) return 1;
  return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 3;
}

Worker::Worker(std::function<void()> on_progress, OnFailure on_failure)
    : on_progress_(std::move(on_progress)), on_failure_(std::move(on_failure)) {
  // Stale work that has not yet noticed must not hold up what replaces it.
  threads_.setMaxThreadCount(3);
}

Worker::~Worker() {
  cancel();
  threads_.waitForDone();
  for (QProcess* child : findChildren<QProcess*>()) child->waitForFinished();
}

void Worker::set_progress(const QString& activity, double fraction) {
  activity_ = activity;
  fraction_ = fraction;
  on_progress_();
}

void Worker::finish(const Then& then) {
  activity_.clear();
  then();
  on_progress_();
}

void Worker::cancel() {
  activity_.clear();
  if (cancelled_) *cancelled_ = true;
  threads_.clear();
  if (QProcess* child = std::exchange(child_, nullptr)) {
    child->disconnect(this);
    // The whole group, since the simulator is a child of the child.
    if (child->processId() > 0) ::kill(-static_cast<pid_t>(child->processId()), SIGKILL);
    child->kill();
  }
}

void Worker::compute(const QString& activity, std::function<Then()> work) {
  cancel();
  cancelled_ = std::make_shared<std::atomic<bool>>(false);
  threads_.start([this, cancelled = cancelled_, work = std::move(work)] {
    const auto post = [&](Then then) {
      QMetaObject::invokeMethod(
          this,
          [cancelled, then = std::move(then)] {
            if (!*cancelled) then();
          },
          Qt::QueuedConnection);
    };
    set_progress_sink([&](std::string_view doing, double fraction) {
      if (*cancelled) throw std::runtime_error("cancelled");
      post([this, text = qs(doing), fraction] { set_progress(text, fraction); });
    });
    Then then;
    try {
      then = work();
    } catch (const std::exception& error) {
      then = [this, message = qs(error.what()), status = exit_status_of(error)] {
        on_failure_(message, status);
      };
    }
    set_progress_sink({});
    post([this, then] { finish(then); });
  });
  set_progress(activity, -1);
}

void Worker::read_errors() {
  while (child_ != nullptr && child_->canReadLine()) {
    const QString line = QString::fromUtf8(child_->readLine());
    if (!line.startsWith("progress ")) {
      errors_ = (errors_ + line).right(2000);
    } else if (const QString doing = line.section(' ', 2).trimmed(); !doing.isEmpty()) {
      set_progress(doing, line.section(' ', 1, 1).toDouble());
    }
  }
}

void Worker::execute(const QString& activity, const Command& command,
                     std::function<void(const Exit&)> done) {
  cancel();
  errors_.clear();
  auto* child = child_ = new QProcess(this);
  QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
  environment.insert("RESTITCH_PROGRESS", "lines");
  environment.insert("TMPDIR", command.folder);
  child->setProcessEnvironment(environment);
  child->setWorkingDirectory(command.directory);
  child->setChildProcessModifier([] {
    ::setpgid(0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  });
  child->setReadChannel(QProcess::StandardError);
  connect(child, &QProcess::readyReadStandardError, this, [this] { read_errors(); });
  connect(child, &QProcess::finished, child, &QObject::deleteLater);
  connect(child, &QProcess::errorOccurred, this, [this, child](QProcess::ProcessError error) {
    if (error != QProcess::FailedToStart) return;
    child_ = nullptr;
    child->deleteLater();
    finish([&] {
      on_failure_("Cannot start " + child->program() +
                      ", which plans and simulates. Put it beside restitch-gui or on PATH.",
                  3);
    });
  });
  connect(child, &QProcess::finished, this,
          [this, child, partial = command.partial, done = std::move(done)](
              int status, QProcess::ExitStatus how) {
            read_errors();
            child_ = nullptr;
            Exit exit{status, child->readAllStandardOutput(),
                      (errors_ + QString::fromUtf8(child->readAll())).trimmed()};
            if (exit.message.startsWith("restitch: ")) exit.message = exit.message.section(' ', 1);
            if (how == QProcess::CrashExit) {
              exit.message = ("The worker crashed while " + activity_ + ". " + exit.message);
            } else if (status != 0 && exit.message.isEmpty()) {
              exit.message = QString("The worker ended with status %1.").arg(status);
            }
            finish([&] {
              if (how == QProcess::CrashExit) return on_failure_(exit.message, 3);
              if (status > 1 && (!partial || exit.output.isEmpty()))
                return on_failure_(exit.message, std::min(status, 3));
              done(exit);
            });
          });
  set_progress(activity, -1);
  child->start(command.program, command.arguments);
  if (child_ != child) return;
  child->write(command.input);
  child->closeWriteChannel();
}

QString find_restitch() {
  const QString beside =
      QStandardPaths::findExecutable("restitch", {QCoreApplication::applicationDirPath()});
  return beside.isEmpty() ? "restitch" : beside;
}

}  // namespace restitch::gui
