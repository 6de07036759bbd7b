#pragma once

#include <QWidget>
#include <deque>

#include "gui/model/session.hpp"
#include "gui/window/form_specs.hpp"

class QComboBox;
class QGridLayout;
class QLabel;
class QLineEdit;

namespace restitch::gui {

/// The common keys of a scenario as fields. The text stays the one truth: a field shows what the
/// text says, and typing in it changes that one value there. A value that the open point gives is
/// shown in its place, and cannot be typed over. A field is named by its dotted key, with `*` for
/// the chosen item of a list.
class Form : public QWidget {
 public:
  explicit Form(Session& session);

 private:
  struct Field {
    FieldSpec spec;
    QLabel* label = nullptr;
    QLineEdit* edit = nullptr;
    bool shown = false;
  };
  struct Section {
    SectionSpec spec;
    QWidget* widget = nullptr;
    QGridLayout* grid = nullptr;
    QComboBox* items = nullptr;  // of a list
    std::deque<Field> fields;

    /// Of the map that the fields lie in.
    [[nodiscard]] std::string path() const;
    [[nodiscard]] std::string path(const Field& field) const;
  };

  // form.cpp makes and fills the widgets.
  void add_section(const SectionSpec& spec);
  void add_field(Section& section, const FieldSpec& spec);
  void show_text();
  void show_section(Section& section, const PointDocument& at);
  void show_defaults();
  void show_problem();

  // form_edits.cpp changes the text.
  void write(const Section& section, const Field& field, const QString& typed);
  void change_kind(int kind);
  void add_item(Section& section);

  Session& session_;
  std::deque<Section> sections_;
  QComboBox* kind_;
  // The field being typed in, and the text before that began: a field that is emptied on the way to
  // a new value keeps its place and its comment.
  const QLineEdit* typing_in_ = nullptr;
  QString before_typing_;
  bool writing_ = false;
  QString shown_problem_;
};

/// Nothing for a text that is not YAML, or too long to parse at every key stroke.
std::optional<Node> try_parse(const QString& text);

}  // namespace restitch::gui
