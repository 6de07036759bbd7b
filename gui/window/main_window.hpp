#pragma once

#include <QMainWindow>

#include "gui/views/view.hpp"

class QLabel;
class QProgressBar;
class QPushButton;
class QStackedWidget;
class QTabBar;

namespace restitch::gui {

class Gallery;
class Transport;

/// As `--view` spells them, in the order of the tabs.
inline const QStringList view_names{"stamps", "sends", "timeline", "compare", "results"};

/// The scenario on the left, and its views on the right.
class MainWindow : public QMainWindow {
 public:
  /// `program` is the `restitch` that plans and simulates.
  explicit MainWindow(const QString& program = find_restitch());
  ~MainWindow() override;

  [[nodiscard]] Session& session() { return session_; }
  [[nodiscard]] View& view() const;
  void show_view(const QString& name);
  /// With no name, the one to start with. False where there is no such example.
  bool open_example(const QString& name = {});
  /// Asks for a file where `path` is empty.
  void open(const QString& path);

 protected:
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  QWidget* make_scenario_side();
  QWidget* make_view_side();
  void make_menus();
  void make_status_bar();
  void show_status();
  void fill_recent(QMenu* menu);

  /// Asks what to do with unsaved edits. False: stay with them.
  bool may_leave();
  void choose_example();
  bool save(bool ask_name);
  void save_run(bool with_trace);
  void export_view();

  Session session_;
  QTabBar* tabs_ = nullptr;
  QStackedWidget* views_ = nullptr;
  QWidget* search_ = nullptr;
  Transport* transport_ = nullptr;
  QLabel* banner_ = nullptr;
  QLabel* status_ = nullptr;
  QProgressBar* progress_ = nullptr;
  QPushButton* cancel_ = nullptr;
  Gallery* gallery_ = nullptr;
};

}  // namespace restitch::gui
