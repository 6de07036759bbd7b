#include <QComboBox>
#include <QRegularExpression>

#include "gui/data/text_edit.hpp"
#include "gui/model/words.hpp"
#include "gui/window/form.hpp"
#include "gui/window/starters.hpp"
#include "restitch/framework/deployment.hpp"

namespace restitch::gui {
namespace {

constexpr qsizetype longest_form_text = 200'000;

/// What was typed, as a YAML value. Anything odd is quoted, for the scenario's reader to judge.
QString yaml_value(QString typed, const FieldSpec& spec) {
  typed = typed.trimmed();
  if (typed.isEmpty()) return typed;
  const bool list = spec.is(FieldSpec::list);
  if (list) typed.replace(QRegularExpression(R"((?<=\d)\s*[x×]\s*(?=\d))"), ", ");
  QString value = typed;
  if (!typed.startsWith('[') && (list || (spec.key == "ranks" && typed.contains(',')))) {
    value = '[' + typed + ']';
  }
  const std::optional<Node> probe = try_parse("{a: " + value + ", b: 0}");
  if (probe && probe->children.size() == 2 && probe->children[0].kind != Node::Kind::null) {
    return value;
  }
  return '\'' + typed.replace('\'', "''") + '\'';
}

/// The keys of a side that a value for `key` takes the place of.
std::vector<std::string> displaced_by(const QString& key) {
  if (key == "framework") return {"layout"};
  if (key != "layout" && key != "args") return {};
  std::vector<std::string> keys = framework::launch_keys();
  std::erase(keys, key.toStdString());
  if (key == "layout") keys.insert(keys.end(), {"framework", "gpus", "dtype", "rules"});
  return keys;
}

}  // namespace

std::optional<Node> try_parse(const QString& text) {
  if (text.size() > longest_form_text) return std::nullopt;
  try {
    return parse_document(text.toStdString(), "text");
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void Form::write(const Section& section, const Field& field, const QString& typed) {
  if (std::exchange(typing_in_, field.edit) != field.edit) before_typing_ = session_.text();
  writing_ = true;
  try {
    const std::string value = yaml_value(typed, field.spec).toStdString();
    std::string text = with_value(before_typing_.toStdString(), section.path(field), value);
    for (const std::string& key : displaced_by(value.empty() ? QString() : field.spec.key))
      text = with_value(text, section.path().append(".").append(key), "");
    session_.edit(qs(text));
  } catch (const InputError& error) {
    session_.report(qs(error.what()));
  }
  writing_ = false;
}

void Form::change_kind(int kind) {
  const Starter& starter = starters.at(kind);
  const std::optional<Node> document = try_parse(session_.text());
  if (!document || find_path(*document, starter.key) != nullptr) return;
  // An example's cluster was not the user's choice. Undo brings back whatever goes here.
  if (session_.is_example()) return session_.edit(qs(starter.text()));
  std::string text = session_.text().toStdString();
  for (const char* key : {"redistribute", "collective", "weight_sync", "options.strategy",
                          "cluster.nodes", "sweep", "expect"}) {
    text = with_value(text, key, "");
  }
  const Node rest = parse_document(text, "text");
  if (rest.children.empty() || text.starts_with('{'))
    text = rest.children.empty() ? "" : to_yaml_text(rest);
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  session_.edit(qs(text) + starter.key + ':' + starter.section + '\n');
}

void Form::add_item(Section& section) {
  const std::optional<Node> document = try_parse(session_.text());
  if (!document) return;
  const std::string key = section.spec.key.toStdString();
  const Node* list = find_path(*document, key);
  const std::size_t count =
      list != nullptr && list->kind == Node::Kind::list ? list->children.size() : 0;
  const auto value_at = [&](const std::string& path, const std::string& otherwise) {
    const Node* node = find_path(*document, path);
    return node != nullptr ? field_text(*node) : otherwise;
  };
  const std::string number = std::to_string(count);
  const std::string last = key + '.' + std::to_string(count - 1);
  const ScenarioPtr& scenario = session_.scenario();
  const std::string nodes = std::to_string(scenario ? scenario->cluster.parts().back().nodes : 1);
  try {
    std::string text = session_.text().toStdString();
    std::string item;
    if (section.spec.item == "tensor") {
      item = "{name: tensor" + number + ", shape: [" + value_at(last + ".shape", "1024") +
             "], dtype: bfloat16}";
    } else if (section.spec.item == "link") {
      item = "{between: [" + value_at("cluster.pools.0.site", "east") + ", " +
             value_at("cluster.pools.1.site", "west") + "], bandwidth: 100 Gb/s, latency: 10 ms}";
    } else if (count == 0) {  // the nodes so far become the first pool
      item = "{name: pool0, nodes: " + nodes + '}';
      text = with_value(text, "cluster.nodes", "");
    } else {  // only the last pool may leave its size open
      item = "{name: pool" + number + ", nodes: 1}";
      text = with_value(text, last + ".nodes", value_at(last + ".nodes", nodes));
    }
    session_.edit(
        qs(count == 0 ? with_value(text, key, '[' + item + ']') : with_item(text, key, item)));
  } catch (const InputError& error) {
    session_.report(qs(error.what()));
  }
  section.items->setCurrentIndex(section.items->count() - 1);
  show_text();
}

}  // namespace restitch::gui
