#include "restitch/tensor/placement.hpp"

#include <fmt/core.h>

#include <map>

#include "restitch/base/error.hpp"
#include "restitch/base/limits.hpp"
#include "restitch/base/pasted.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"

namespace restitch {
namespace {

std::string_view unquote(std::string_view text) {
  text = without_curly_quotes(text);
  const bool quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

/// The items of a Python tuple, list or argument list, which may end in a comma.
std::vector<std::string> python_items(std::string_view text) {
  std::vector<std::string> items = split(text, ',');
  if (items.back().empty()) items.pop_back();
  return items;
}

/// Binds positional and keyword arguments to `parameters`, as Python does.
std::map<std::string, std::string> bind_arguments(std::string_view text,
                                                  const std::vector<std::string>& parameters) {
  std::map<std::string, std::string> bound;
  for (const std::string& argument : python_items(text)) {
    const auto equals = argument.find('=');
    const bool named = equals != std::string::npos;
    std::string name = named ? to_lower(trim(argument.substr(0, equals))) : "";
    if (name == "sf") name = "split_factor";
    if (!named && bound.size() < parameters.size()) name = parameters[bound.size()];
    const std::string value = named ? argument.substr(equals + 1) : argument;
    if (std::ranges::find(parameters, name) == parameters.end() ||
        !bound.emplace(name, unquote(trim(value))).second) {
      throw InputError(fmt::format("unexpected argument '{}'", argument));
    }
  }
  return bound;
}

Placement parse_shard(std::string_view arguments, const std::vector<std::string>& parameters) {
  auto bound = bind_arguments(arguments, parameters);
  for (const std::string& parameter : parameters) {
    if (!bound.contains(parameter)) throw InputError(fmt::format("'{}' is missing", parameter));
  }
  const Index dim = parse_integer(bound["dim"]);
  if (dim < -limits::tensor_dims || dim >= limits::tensor_dims) {
    throw InputError(fmt::format("dim {} is out of range: a tensor has at most {} dims", dim,
                                 limits::tensor_dims));
  }
  const Index split_factor = parameters.size() > 1 ? parse_integer(bound["split_factor"]) : 1;
  if (split_factor < 1 || split_factor > limits::ranks) {
    throw InputError(fmt::format("split_factor must be from 1 to {}", limits::ranks));
  }
  return Placement::shard(static_cast<int>(dim), split_factor);
}

Placement parse_placement(std::string_view text) {
  const auto open = text.find('(');
  if (open != std::string_view::npos && !text.ends_with(')'))
    throw InputError("it must end in ')'");
  const std::string_view arguments =
      open == std::string_view::npos ? "" : text.substr(open + 1, text.size() - open - 2);
  std::string name = to_lower(trim(text.substr(0, open)));
  name.erase(0, name.rfind('.') + 1);  // a module's name; npos + 1 is 0
  if (name.starts_with('_')) name.erase(0, 1);

  if (name == "replicate" || name == "r") {
    bind_arguments(arguments, {});
    return {};
  }
  if (name == "shard" || (name == "s" && split(arguments, ',').size() == 1))
    return parse_shard(arguments, {"dim"});
  if (name == "stridedshard" || name == "s") return parse_shard(arguments, {"dim", "split_factor"});
  if (name == "partial" || name == "p") {
    const auto bound = bind_arguments(arguments, {"reduce_op"});
    return Placement::partial(bound.empty() ? ReduceOp::sum
                                            : parse_reduce_op(bound.begin()->second));
  }
  const std::vector<std::string> known{"Shard", "Replicate", "Partial", "_StridedShard"};
  throw InputError(suggest(name, known));
}

}  // namespace

std::vector<Placement> parse_placements(std::string_view text) {
  text = trim(text);
  if (text.starts_with("placements=")) text.remove_prefix(11);
  if ((text.starts_with('(') && text.ends_with(')')) ||
      (text.starts_with('[') && text.ends_with(']'))) {
    text = text.substr(1, text.size() - 2);
  }
  std::vector<Placement> placements;
  for (const std::string& item : python_items(text)) {
    try {
      placements.push_back(parse_placement(unquote(item)));
    } catch (const InputError& error) {
      throw InputError(fmt::format("bad placement '{}': {}", item, error.what()));
    }
  }
  return placements;
}

std::string to_string(const Placement& placement) {
  if (placement.kind == Placement::Kind::replicate) return "Replicate()";
  if (placement.kind == Placement::Kind::partial)
    return fmt::format("Partial({})", name_of(placement.op));
  if (placement.split_factor == 1) return fmt::format("Shard({})", placement.dim);
  return fmt::format("_StridedShard({}, split_factor={})", placement.dim, placement.split_factor);
}

}  // namespace restitch
