#pragma once

#include <string>
#include <string_view>

#include "restitch/document/node.hpp"

// Changes one value of a scenario's text and leaves the rest, comments included, as it was typed.
namespace restitch::gui {

/// Null where the key is absent. List items go by index or by name.
const Node* find_path(const Node& document, std::string_view dotted_key);

/// A scalar, or a list's items joined by commas, as a form shows them.
std::string field_text(const Node& node);

/// `text` with the key set to the YAML `value`, or without the key where `value` is empty. A text
/// that no small edit can bring there is written anew under its opening comment. Throws InputError
/// where `text` or `value` is not YAML.
std::string with_value(const std::string& text, const std::string& dotted_key,
                       const std::string& value);

/// `text` with the YAML `item` added to the list at the key, which must exist.
std::string with_item(const std::string& text, const std::string& dotted_key,
                      const std::string& item);

}  // namespace restitch::gui
