#pragma once

#include <QStringList>
#include <cstdint>
#include <vector>

// What the form has, as data.
namespace restitch::gui {

struct FieldSpec {
  enum Trait : std::uint8_t {
    wide = 1,
    list = 2,  // typed without its brackets
    file = 4,  // has a button that asks for one
    rare = 8,  // shown only where the text has it
  };

  QString label;
  QString key;  // within its section
  QString hint;
  QStringList choices;
  int traits = 0;

  [[nodiscard]] bool is(Trait trait) const { return (traits & trait) != 0; }
};

struct SectionSpec {
  QString kind;  // of workload; empty for all
  QString key;
  QString title;
  std::vector<FieldSpec> fields;
  /// Where the key is that of a list, one of whose items is shown: what an item is called.
  QString item;
};

std::vector<SectionSpec> form_sections();

}  // namespace restitch::gui
