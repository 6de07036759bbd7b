// Times repaints of the real window on made-up traces of a million operations, and repaints and
// sorts of 10,000 made-up results. Prints one JSON object per case. tests/bench/gui.py runs it.
#include <fmt/format.h>

#include <QApplication>
#include <QElapsedTimer>
#include <QTemporaryDir>
#include <QTest>
#include <ctime>
#include <random>

#include "gui/views/axis_view.hpp"
#include "gui/window/main_window.hpp"
#include "restitch/base/files.hpp"

namespace restitch::gui {
namespace {

constexpr int operations = 1 << 20;
constexpr int points = 10'000;
constexpr int peers = 8;  // that a rank sends to in one step

/// Every source sends to eight targets in each round, for random times, so that few neighbouring
/// pixels look alike.
RunPtr made_up_run(int gpus) {
  const int side = gpus / 2;
  constexpr Index chunk = 1 << 20;
  const std::string text = fmt::format(R"(redistribute:
  source: {{mesh: [{0}], placements: [Shard(0)]}}
  target: {{mesh: [{0}], placements: [Shard(0)]}}
  tensors: [{{name: w, shape: [{1}], dtype: int8}}])",
                                       side, chunk * operations);
  Plan plan{make_job(read_scenario(parse_document(text, "bench"), "bench")), "made up"};
  Trace trace{"simulated"};
  std::mt19937 random(1);
  std::uniform_real_distribution<double> share(0.3, 1);
  constexpr double round_seconds = 4e-4;
  for (int id = 0; id < operations; ++id) {
    const int round = id / (side * peers);
    const Rank from = id / peers % side;
    const Rank to = side + (from + round * peers + id % peers) % side;
    const Place place = id % 2 == 0 ? Place{to, Space::target, DType::int8}
                                    : Place{to, Space::scratch, DType::int8, id % peers * chunk};
    plan.schedule.operations.push_back({OpKind::transfer,
                                        Lane::network,
                                        round,
                                        {id * chunk, (id + 1) * chunk},
                                        {from, Space::source, DType::int8},
                                        {place}});
    trace.spans.push_back({round * round_seconds, (round + share(random)) * round_seconds,
                           round == 0 ? no_operation : id - side * peers});
    trace.seconds = std::max(trace.seconds, trace.spans.back().end);
  }
  Report report{.scenario = "bench", .time_s = trace.seconds, .operations = operations};
  return index_run(std::move(plan), std::move(trace), std::move(report));
}

struct Frame {
  double wall_ms = 0;
  double cpu_ms = 0;
};

/// The medians of seven repaints, each after `act`, which is timed too, and a move of the playhead.
Frame time_repaints(MainWindow& window, const std::function<void(double)>& act = {}) {
  std::array<double, 7> wall{};
  std::array<double, 7> cpu{};
  for (std::size_t i = 0; i < wall.size(); ++i) {
    window.session().set_playhead(window.view().duration() * (0.4 + 0.01 * i));
    QElapsedTimer timer;
    timer.start();
    const std::clock_t before = std::clock();
    if (act) act(window.session().playhead());
    window.view().repaint();
    cpu[i] = 1e3 * (std::clock() - before) / CLOCKS_PER_SEC;
    wall[i] = timer.nsecsElapsed() / 1e6;
  }
  std::sort(wall.begin(), wall.end());
  std::sort(cpu.begin(), cpu.end());
  return {wall[3], cpu[3]};
}

/// From the whole run down to a millionth of it, in steps of 2.2.
Frame slowest_zoom(MainWindow& window) {
  auto& view = static_cast<AxisView&>(window.view());
  QTest::keyClick(&view, Qt::Key_F);
  Frame slowest;
  while (view.axis().end - view.axis().begin > view.axis().total * 1e-6) {
    const Frame frame = time_repaints(window);
    slowest = {std::max(slowest.wall_ms, frame.wall_ms), std::max(slowest.cpu_ms, frame.cpu_ms)};
    for (int i = 0; i < 3; ++i) QTest::keyClick(&view, Qt::Key_W);
  }
  return slowest;
}

void wait_for(const Session& session) {
  if (!QTest::qWaitFor([&] { return !session.busy(); }, 120'000)) std::abort();
}

void print_case(const std::string& size, const char* view, Frame frame) {
  fmt::print(R"({{"size": "{}", "view": "{}", "wall_ms": {}, "cpu_ms": {}}})"
             "\n",
             size, view, frame.wall_ms, frame.cpu_ms);
}

/// Four axes of ten levels, with random times. A third of the points do not fit.
std::string made_up_results() {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> seconds(1, 9);
  std::string rows;
  for (int i = 0; i < points; ++i) {
    rows += fmt::format(
        R"({}{{"time_s": {}, "floor_s": 1, "peak_extra_bytes": {}, "fits": {}, "bottleneck": "a NIC", )"
        R"("point": {{"a": {}, "b": {}, "c": {}, "d": {}}}}})",
        i > 0 ? "," : "", seconds(random), random(), i % 3 > 0, i / 1000, i / 100 % 10, i / 10 % 10,
        i % 10);
  }
  return R"({"results": [)" + rows + "]}";
}

void time_results() {
  const QTemporaryDir folder;
  write_atomically(folder.filePath("results.json").toStdString(), made_up_results());
  MainWindow window;
  window.resize(1920, 1080);
  window.show();
  window.session().open(folder.path());
  wait_for(window.session());
  if (!window.session().results()) std::abort();
  QTest::qWait(10);
  const std::string size = fmt::format("{} points", points);
  print_case(size, "results", time_repaints(window));
  print_case(size, "results, sort and repaint", time_repaints(window, [&](double) {
               QTest::sendKeyEvent(QTest::Press, &window.view(), Qt::Key_R, 'r', {});
             }));
}

void time_views(int gpus) {
  MainWindow window;
  window.resize(1920, 1080);
  window.show();
  window.session().open_run(made_up_run(gpus));
  wait_for(window.session());
  const auto show = [&](const char* view) {
    window.show_view(view);
    QTest::qWait(10);
  };
  const auto print = [&](const char* what, Frame frame) {
    print_case(fmt::format("{} GPUs", gpus), what, frame);
  };
  show("timeline");
  QTest::keyClick(&window.view(), Qt::Key_C);
  print("timeline, nodes", slowest_zoom(window));
  QTest::keyClick(&window.view(), Qt::Key_E);
  print("timeline, GPUs", slowest_zoom(window));
  for (Rank rank = gpus / 2 + 7; rank >= gpus / 2; --rank) {
    show("stamps");
    window.session().select_rank(rank);
    show("timeline");
  }
  print("timeline, lanes and links", slowest_zoom(window));
  window.session().select_rank(-1);
  show("sends");
  print("sends", time_repaints(window));
  // Every operation carries the one tensor.
  window.session().follow_tensor(0);
  wait_for(window.session());
  print("sends, following", time_repaints(window));
  show("timeline");
  print("timeline, following", slowest_zoom(window));
  window.session().clear_selection();
  print("timeline, dragging a range",
        time_repaints(window, [&](double time) { window.session().select_range({0, time}); }));
  window.session().keep_run();
  show("compare");
  window.session().cancel();  // the other strategies, which would take minutes
  window.session().dismiss();
  print("compare", slowest_zoom(window));
}

}  // namespace
}  // namespace restitch::gui

int main(int argc, char** argv) {
  qputenv("QT_QPA_PLATFORM", "offscreen");
  qputenv("QT_LOGGING_RULES", "default.warning=false");  // about what offscreen cannot do
  const QApplication application(argc, argv);
  restitch::gui::set_dark(false);
  for (const int gpus : {16, 1024}) restitch::gui::time_views(gpus);
  restitch::gui::time_results();
}
