#include "restitch/saved/saved.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "restitch/base/files.hpp"
#include "restitch/base/progress.hpp"
#include "restitch/saved/format1.hpp"
#include "restitch/saved/saved_problem.hpp"

namespace restitch {
namespace {

using Value = nlohmann::json;

constexpr int saved_version = 2;
constexpr std::string_view plan_format = "restitch-plan";
constexpr std::string_view trace_format = "restitch-trace";

std::string place_text(const Place& place) {
  return fmt::format(R"([{},"{}","{}",{}])", place.rank, name_of(place.space), name_of(place.dtype),
                     place.offset);
}

std::string row_text(const Operation& operation) {
  std::string text =
      fmt::format(R"([{},"{}","{}",{},{},{})", operation.round, name_of(operation.lane),
                  name_of(operation.kind), operation.range.begin, operation.range.end,
                  place_text(operation.from));
  for (const Place& place : operation.to) text += "," + place_text(place);
  return text + "]";
}

std::string row_text(const Wait& wait) {
  return fmt::format(R"([{},{},"{}",{},"{}"])", wait.rank, wait.round, name_of(wait.lane),
                     wait.on_round, name_of(wait.on_lane));
}

std::string row_text(const Span& span) {
  return fmt::format("[{},{},{}]", span.start, span.end, span.cause);
}

template <class Row>
void write_rows(std::ostream& out, std::string_view key, const std::vector<Row>& rows) {
  out << ",\n\"" << key << "\": [";
  for (const Row& row : rows) out << (&row == rows.data() ? "\n" : ",\n") << row_text(row);
  out << "\n]";
}

Index read_whole(const Value& value, Index min, Index max) {
  const bool fits =
      value.is_number_integer() && (!value.is_number_unsigned() ||
                                    value.get<std::uint64_t>() <= static_cast<std::uint64_t>(max));
  if (!fits || value.get<Index>() < min || value.get<Index>() > max) {
    throw InputError(fmt::format("{} is not a whole number from {} to {}", value.dump(), min, max));
  }
  return value.get<Index>();
}

Index read_position(const Value& value) { return read_whole(value, 0, Index{1} << 56); }
int read_small(const Value& value, int min = 0) {
  return static_cast<int>(read_whole(value, min, 1 << 30));
}

double read_time(const Value& value) {
  if (!value.is_number() || value.get<double>() < 0)
    throw InputError(fmt::format("{} is not a time in seconds", value.dump()));
  return value.get<double>();
}

template <class Enum>
Enum read_word(const Value& value, Enum last) {
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (value.get_ref<const std::string&>() == name_of(static_cast<Enum>(i)))
      return static_cast<Enum>(i);
  }
  throw InputError(fmt::format("the word {} is unknown here", value.dump()));
}

Place read_place(const Value& row) {
  return {read_small(row.at(0)), read_word(row.at(1), Space::scratch),
          read_word(row.at(2), DType::boolean), read_position(row.at(3))};
}

Operation read_operation(const Value& row) {
  Operation operation{read_word(row.at(2), OpKind::library),
                      read_word(row.at(1), Lane::local),
                      read_small(row.at(0)),
                      {read_position(row.at(3)), read_position(row.at(4))},
                      read_place(row.at(5))};
  for (std::size_t i = 6; i < row.size(); ++i) operation.to.push_back(read_place(row[i]));
  return operation;
}

/// Parses the file, turning the rows of its long tables into structs as they come.
class SavedReader {
 public:
  Schedule schedule;
  std::vector<Span> spans;
  std::string where;  // for a message

  Value parse(std::string_view text) {
    return Value::parse(text, [this](int depth, Value::parse_event_t event, Value& value) {
      if (depth > limits::nesting + 1)
        throw InputError(fmt::format("nesting is beyond the limit of {} levels", limits::nesting));
      if (depth == 1 && event == Value::parse_event_t::key) {
        where = key_ = value.get<std::string>();
        rows_ = 0;
        return key_ != "traceEvents";
      }
      if (depth == 1 && key_ == "format" && value == "restitch-layout") {
        throw InputError(
            "a layout file is one side of a job; name it in a scenario, as in `weight_sync: "
            "{source: "
            "{layout: FILE}, target: ...}`");
      }
      if (depth == 1 && event == Value::parse_event_t::value && key_ == "version" &&
          read_small(value, 1) > saved_version) {
        throw InputError(
            fmt::format("version {} is newer than this release reads ({}); upgrade Restitch",
                        value.dump(), saved_version));
      }
      return depth != 2 || event != Value::parse_event_t::array_end || !take_row(value);
    });
  }

 private:
  bool take_row(const Value& row) {
    if (key_ != "operations" && key_ != "waits" && key_ != "spans") return false;
    where = fmt::format("{}.{}", key_, rows_++);
    if (rows_ > lane_count * limits::operations)
      throw InputError(
          fmt::format("the plan is beyond the limit of {} operations", limits::operations));
    if (key_ == "operations") {
      schedule.operations.push_back(read_operation(row));
    } else if (key_ == "waits") {
      schedule.waits.push_back({read_small(row.at(0)), read_small(row.at(1)),
                                read_word(row.at(2), Lane::local),
                                read_word(row.at(4), Lane::local), read_small(row.at(3))});
    } else {
      spans.push_back(
          {read_time(row.at(0)), read_time(row.at(1)), read_small(row.at(2), no_operation)});
    }
    return true;
  }

  std::string key_;
  Index rows_ = 0;
};

/// The scenario is read from the file's own text, so that its keys keep their order.
std::string_view scenario_line(std::string_view text) {
  constexpr std::string_view opening = "\n\"scenario\": ";
  const auto begin = text.find(opening);
  if (begin == std::string_view::npos) return {};
  text.remove_prefix(begin + opening.size());
  text = text.substr(0, text.find(",\n"));
  return Value::accept(text) ? text : std::string_view{};
}

}  // namespace

void write_saved(std::ostream& out, const Plan& plan, const Trace* trace,
                 const ExtraMembers& extra) {
  const Schedule& schedule = plan.schedule;
  out << fmt::format("{{\"format\": \"{}\",\n\"version\": {},\n\"digest\": \"{}\"",
                     trace != nullptr ? trace_format : plan_format, saved_version, digest_of(plan))
      << ",\n\"strategy\": " << Value(plan.strategy) << ",\n\"method\": " << Value(schedule.method)
      << job_members(*plan.job);
  out << fmt::format(",\n\"timed_as_library\": {},\n\"one_sided\": {}", schedule.timed_as_library,
                     schedule.one_sided);
  if (const auto& call = schedule.library) {
    out << ",\n\"library\": "
        << Value{{"algorithm", call->algorithm},
                 {"seconds", call->seconds},
                 {"network_bytes", call->network_bytes},
                 {"nvlink_bytes", call->nvlink_bytes}};
  }
  write_rows(out, "operations", schedule.operations);
  write_rows(out, "waits", schedule.waits);
  if (trace != nullptr) {
    out << fmt::format(",\n\"origin\": {},\n\"seconds\": {}", Value(trace->origin).dump(),
                       trace->seconds);
    write_rows(out, "spans", trace->spans);
  }
  if (extra) extra(out);
  out << "\n}\n";
}

bool is_saved(std::string_view text) {
  for (auto at = text.find("\"format\""); at != std::string_view::npos;
       at = text.find("\"format\"", at + 1)) {
    const auto value = text.find_first_not_of(": \n\t", at + 8);
    if (value != std::string_view::npos && text.substr(value).starts_with("\"restitch-"))
      return true;
  }
  return false;
}

Saved parse_saved(std::string_view text, std::string_view origin,
                  const std::vector<std::string>& settings) {
  if (!is_saved(text))
    throw InputError(
        fmt::format("{}: this is not a plan or trace; make one with `restitch plan`", origin));
  report_progress("reading the plan", 0);
  SavedReader reader;
  Saved saved;
  std::string scenario;
  Value file;
  const auto fail = [&](std::string_view cause) {
    if (cause.starts_with("[json.")) cause.remove_prefix(cause.find("] ") + 2);
    throw InputError(
        fmt::format("{}: {}{}{}", origin, reader.where, reader.where.empty() ? "" : ": ", cause));
  };
  try {
    file = reader.parse(text);
    const auto member = [&](const char* key) -> const Value& {
      reader.where = key;
      return file.at(key);
    };
    const bool traced = member("format") == trace_format;
    if (!traced && member("format") != plan_format)
      throw InputError("this kind of file holds no plan");
    read_small(member("version"), 1);
    for (const char* table : {"operations", "waits"}) {
      if (member(table) != Value::array()) throw InputError("expected a list of rows");
    }
    scenario =
        scenario_line(text).empty() ? member("scenario").dump() : std::string(scenario_line(text));
    saved.plan.strategy = member("strategy").get<std::string>();
    reader.schedule.method = member("method").get<std::string>();
    if (file.contains("library")) {
      const Value& call = member("library");
      reader.schedule.library = {
          call.at("algorithm").get<std::string>(), read_time(call.at("seconds")),
          read_position(call.at("network_bytes")), read_position(call.at("nvlink_bytes"))};
    }
    if (file.contains("timed_as_library")) {
      reader.schedule.timed_as_library = member("timed_as_library").get<bool>();
      reader.schedule.one_sided = member("one_sided").get<bool>();
    } else {
      reader.schedule.timed_as_library =
          format1_timed_as_library(saved.plan.strategy, reader.schedule);
    }
    if (traced) {
      saved.trace = {member("origin").get<std::string>(), read_time(member("seconds")),
                     std::move(reader.spans)};
      const auto operations = std::ssize(reader.schedule.operations);
      const auto sound = [&](const Span& span) {
        return span.start <= span.end && span.cause < operations;
      };
      reader.where = "spans";
      if (std::ssize(saved.trace->spans) != operations ||
          !std::ranges::all_of(saved.trace->spans, sound)) {
        throw InputError(
            "there must be one span for each operation, which starts before it ends and names an "
            "operation as its cause");
      }
    }
  } catch (const Value::exception& error) {
    fail(fmt::format("{}; the file is damaged or cut short", error.what()));
  } catch (const InputError& error) {
    fail(error.what());
  }

  reader.where.clear();
  try {
    saved.plan.job = read_job(file, scenario, origin, settings);
  } catch (const Value::exception& error) {
    fail(fmt::format("{}; the file is damaged", error.what()));
  } catch (const std::logic_error& error) {
    fail(fmt::format("{}; the file is damaged", error.what()));
  }
  saved.plan.schedule = std::move(reader.schedule);
  return saved;
}

Saved load_saved(const std::filesystem::path& path, const std::vector<std::string>& settings) {
  return parse_saved(read_text(path, limits::plan_file_bytes), path.string(), settings);
}

}  // namespace restitch
