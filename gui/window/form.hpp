#pragma once

#include <QWidget>
#include <vector>

#include "gui/model/session.hpp"

class QComboBox;
class QGridLayout;
class QLabel;
class QLineEdit;
class QSpinBox;

namespace restitch::gui {

/// The common keys of a scenario as fields. The text stays the one truth: a field shows what the
/// text says, and typing in it changes that one value there. A field is named by its dotted key.
class Form : public QWidget {
 public:
  explicit Form(Session& session);

 private:
  struct Spec {
    QString label;
    QString key;  // `*` stands for the chosen tensor
    QString hint;
    QStringList choices;
    bool list = false;
    bool wide = false;
  };
  struct Field {
    Spec spec;
    QLineEdit* edit = nullptr;
  };
  struct Section {
    QString kind;  // of workload; empty for all
    QString key;
    QWidget* widget = nullptr;
    QLabel* complaint = nullptr;
  };

  void add_sections();
  QGridLayout* add_section(const QString& kind, const QString& key, const QString& title,
                           const std::vector<Spec>& specs);
  QLineEdit* add_field(const Spec& spec);
  [[nodiscard]] QString key_of(const Field& field) const;
  void write(const Field& field, const QString& typed);
  void change_kind(int kind);
  void add_tensor();
  void show_text();
  void show_scenario();
  void show_problem();

  Session& session_;
  std::vector<Field> fields_;
  std::vector<Section> sections_;
  QComboBox* kind_;
  QComboBox* tensor_;
  QSpinBox* point_;
  // The field being typed in, and the text before that began: a field that is emptied on the way to
  // a new value keeps its place and its comment.
  const QLineEdit* typing_in_ = nullptr;
  QString before_typing_;
  bool writing_ = false;
  QString shown_problem_;
};

}  // namespace restitch::gui
