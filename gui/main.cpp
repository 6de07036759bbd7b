#include <QApplication>
#include <QCommandLineParser>
#include <QFileInfo>
#include <QRegularExpression>
#include <QSettings>
#include <QTemporaryDir>
#include <cstdio>

#include "gui/model/words.hpp"
#include "gui/window/main_window.hpp"
#include "restitch/base/draft.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/unicode.hpp"

namespace restitch::gui {
namespace {

struct Arguments {
  QString file;
  QString view;
  QString theme;
  QString export_path;
  QString tensor;
  QString baseline;
  QSize size;
  std::optional<double> at;
};

/// Throws InputError. `--help` and `--version` end the program.
Arguments read_arguments(int argc, char** argv) {
  // A plain application, since how to start the real one depends on the arguments.
  const QCoreApplication application(argc, argv);
  QCommandLineParser parser;
  parser.setApplicationDescription("Shows how a scenario, plan or trace of Restitch moves data.");
  parser.addPositionalArgument(
      "FILE", "A scenario, plan, trace or results file, or the name of an example.", "[FILE]");
  const QCommandLineOption help({"h", "help"}, "Prints this help.");
  parser.addOption(help);
  const QCommandLineOption version = parser.addVersionOption();
  parser.addOptions(
      {{"view", "stamps (default), sends, timeline, compare or results.", "NAME", "stamps"},
       {"export", "Writes the view as PNG or SVG and ends. Needs no display.", "OUT"},
       {"baseline", "A scenario, plan or trace to open as B.", "FILE"},
       {"theme", "light or dark.", "NAME"},
       {"size", "Of the window or the export. A PNG has twice as many pixels.", "WxH", "1280x800"},
       {"tensor", "For --export: the tensor to stamp and follow.", "NAME"},
       {"at", "For --export: the playhead, or the progress of the stages, from 0 to 1.", "SHARE"}});
  const auto require = [](bool fine, const QString& cure) {
    if (!fine) throw InputError(cure.toStdString());
  };
  const bool parsed = parser.parse(QCoreApplication::arguments());
  require(parsed, parser.errorText() + " See --help.");
  if (parser.isSet(help)) parser.showHelp();
  if (parser.isSet(version)) parser.showVersion();
  require(parser.positionalArguments().size() <= 1, "give one file");

  const auto size = QRegularExpression(R"(^(\d{3,4})x(\d{3,4})$)").match(parser.value("size"));
  Arguments arguments{parser.positionalArguments().value(0),
                      parser.value("view"),
                      parser.value("theme"),
                      parser.value("export"),
                      parser.value("tensor"),
                      parser.value("baseline"),
                      {size.captured(1).toInt(), size.captured(2).toInt()}};
  require(view_names.contains(arguments.view),
          "--view: unknown view '" + arguments.view + "'; known: " + view_names.join(", "));
  require(!parser.isSet("theme") || arguments.theme == "light" || arguments.theme == "dark",
          "--theme: give light or dark");
  require(arguments.size.width() >= 680 && arguments.size.height() >= 500 &&
              std::max(arguments.size.width(), arguments.size.height()) <= 4096,
          "--size: give WIDTHxHEIGHT, from 680x500 to 4096x4096");
  require(!parser.isSet("export") ||
              arguments.export_path.contains(QRegularExpression(R"((?i)\.(png|svg)$)")),
          "--export: the name must end in .png or .svg");
  require(parser.isSet("export") || !(parser.isSet("tensor") || parser.isSet("at")),
          "--tensor and --at go with --export");
  if (parser.isSet("at")) {
    bool number = false;
    arguments.at = parser.value("at").toDouble(&number);
    require(number && *arguments.at >= 0 && *arguments.at <= 1, "--at: give a number from 0 to 1");
  }
  return arguments;
}

/// Waits for the session's work, and throws what went wrong.
void settle(const Session& session) {
  while (session.busy()) QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
  const Problem& problem = session.problem();
  // Of a sweep's results, a point that is illegal is one row.
  if (problem.message.isEmpty() || (session.results() && !session.run())) return;
  const std::string message = problem.message.toStdString();
  if (problem.status == 1) throw CheckFailed(message);
  if (problem.status == 3) throw BackendError(message);
  throw InputError(message);
}

void export_view(MainWindow& window, const Arguments& arguments) {
  Session& session = window.session();
  const bool stamps = arguments.view == "stamps";
  settle(session);
  if (!arguments.tensor.isEmpty()) {
    if (!session.scenario()) throw InputError("--tensor: this file has no tensors");
    session.follow_tensor(session.scenario()->workload.find_tensor(arguments.tensor.toStdString()));
    settle(session);
  }
  if (!arguments.baseline.isEmpty()) {
    session.compare_with_file(arguments.baseline);
  } else if (!session.rival().isEmpty()) {
    session.compare_with_strategy(session.rival());
  }
  if (arguments.view == "results" && !session.results() &&
      !session.scenario()->workload.collective) {
    session.advise({});
  }
  settle(session);
  if (stamps) session.set_stage(arguments.at.value_or(1) * stage_count);
  if (arguments.at && !stamps) session.set_playhead(*arguments.at * window.view().duration());
  window.view().export_to(arguments.export_path, arguments.size);
}

int run_program(int argc, char** argv) {
  QCoreApplication::setOrganizationName("restitch");
  QCoreApplication::setApplicationName("restitch-gui");
  QCoreApplication::setApplicationVersion(RESTITCH_VERSION);
  const Arguments arguments = read_arguments(argc, argv);
  const bool exporting = !arguments.export_path.isEmpty();
  std::optional<QTemporaryDir> runtime;  // Qt warns where a batch job has none
  remove_drafts_on_signals();
  if (exporting) {
    protect_inputs();  // the window, in contrast, saves over the scenario that it opened
    note_output(arguments.export_path.toStdString());
    qputenv("QT_QPA_PLATFORM", "offscreen");
    qputenv("XDG_RUNTIME_DIR", runtime.emplace().path().toLocal8Bit());
  }
  if (qEnvironmentVariableIsEmpty("DISPLAY") && qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY") &&
      qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM")) {
    throw BackendError("there is no display; use --export OUT.png to draw without one");
  }
  const QApplication application(argc, argv);
  const bool remembered = !exporting && arguments.theme.isEmpty();
  const bool desktop_is_dark = QApplication::palette().window().color().lightness() < 128;
  set_dark(remembered ? QSettings().value("dark", desktop_is_dark).toBool()
                      : arguments.theme == "dark");
  MainWindow window;
  window.show_view(arguments.view);
  if (QFileInfo(arguments.file).isFile() || !window.open_example(arguments.file)) {
    exporting ? window.session().open(arguments.file) : window.open(arguments.file);
  }
  if (exporting) {
    export_view(window, arguments);
    return 0;
  }
  if (!arguments.baseline.isEmpty()) window.session().compare_with_file(arguments.baseline);
  window.resize(arguments.size);
  window.show();
  return QApplication::exec();
}

}  // namespace
}  // namespace restitch::gui

int main(int argc, char** argv) {
  try {
    return restitch::gui::run_program(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "restitch-gui: %s\n", restitch::printable_lines(error.what()).c_str());
    return restitch::gui::exit_status_of(error);
  }
}
