#include "gui/data/point.hpp"

#include "gui/data/text_edit.hpp"
#include "restitch/scenario/sweep.hpp"

namespace restitch::gui {

PointDocument document_at(Node document, const Point& point) {
  if (document.kind != Node::Kind::map) return {std::move(document)};
  if (point.index == no_sweep) document.erase("sweep");
  const Sweep sweep(std::move(document));
  const Index index = std::clamp<Index>(point.index, 0, sweep.size() - 1);
  PointDocument at{.document = sweep.document(index), .points = sweep.size()};
  for (const Node& value : sweep.values(index).children) {
    const std::string entry = to_yaml_text({.kind = Node::Kind::list, .children = {value}});
    at.values.push_back({value.key, entry.substr(1, entry.rfind(']') - 1)});
  }
  for (const Setting& setting : point.settings) {
    if (setting.key == "sweep" || setting.key.starts_with("sweep.")) continue;
    apply_setting(at.document, setting.key + '=' + setting.value);
    at.values.push_back(setting);
  }
  return at;
}

std::string text_at(std::string text, const Point& point) {
  const PointDocument at = document_at(parse_document(text, "text"), point);
  text = with_value(text, "sweep", "");
  for (const auto& [key, value] : at.values)
    text = with_value(text, key, value == "null" ? "" : value);
  return text;
}

}  // namespace restitch::gui
