#include "cli/input.hpp"

#include <fmt/core.h>

#include <fstream>

#include "restitch/base/files.hpp"
#include "restitch/base/text.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/scenario/examples.hpp"
#include "restitch/verify/verify.hpp"

namespace restitch::cli {
namespace {

/// Only a file that opens as a plan may be large. A pipe cannot be looked into first.
Index size_limit_of(const std::string& file) {
  std::error_code error;
  if (std::filesystem::is_fifo(file, error)) return limits::plan_file_bytes;
  std::string head(4096, '\0');
  if (std::filesystem::is_regular_file(file, error))
    std::ifstream(file).read(head.data(), std::ssize(head));
  return is_saved(head) ? limits::plan_file_bytes : limits::text_file_bytes;
}

}  // namespace

std::string input_text(const std::string& file) {
  if (file == "-") return read_text("/dev/stdin", limits::plan_file_bytes);
  std::error_code error;
  const auto example = std::ranges::find(examples(), to_lower(file), &Example::name);
  if (example != examples().end() && !std::filesystem::is_regular_file(file, error))
    return std::string(example->text);
  return read_text(file, size_limit_of(file));
}

Input::Input(const std::string& file, const Invocation& invocation)
    : origin_(file == "-" ? "stdin" : file) {
  const std::string text = input_text(file);
  if (is_saved(text)) {
    saved_ = parse_saved(text, origin_.string(), invocation.settings).plan;
    const auto sets_strategy = [](const std::string& setting) {
      return setting.starts_with("options") && setting.find("strategy") != std::string::npos;
    };
    if (std::ranges::any_of(invocation.settings, sets_strategy) &&
        saved_->job->options().strategy != saved_->strategy) {
      throw InputError(
          "--set cannot change the strategy of a saved plan; use --strategy to plan anew");
    }
    return;
  }
  if (std::ssize(text) > limits::text_file_bytes) {
    throw InputError(fmt::format("{}: a scenario is beyond the limit of {} MiB", file,
                                 limits::text_file_bytes >> 20));
  }
  document_ = parse_document(text, origin_.string());
  for (const std::string& setting : invocation.settings) apply_setting(document_, setting);
}

std::optional<Sweep> Input::sweep() const {
  if (saved_ || document_.find("sweep") == nullptr) return std::nullopt;
  return Sweep(document_);
}

const Node& Input::document() const {
  if (saved_) throw InputError(origin_.string() + ": this takes a scenario, not a saved plan");
  return document_;
}

JobPtr Input::job() const {
  return saved_ ? saved_->job : make_job(read_scenario(document_, origin_));
}

bool Input::keeps_saved_plan(const std::string& strategy) const {
  return saved_ && (strategy.empty() || strategy == saved_->strategy);
}

Plan Input::plan(const std::string& strategy) && {
  if (keeps_saved_plan(strategy)) {
    require_valid(*saved_);
    return std::move(*saved_);
  }
  const JobPtr planned = job();
  return make_plan(planned, strategy.empty() ? planned->options().strategy : strategy,
                   [](const Job& timed, const Schedule& candidate) {
                     return sim::simulate(timed, candidate).seconds;
                   });
}

sim::Run Input::run(const std::string& strategy) && {
  if (keeps_saved_plan(strategy)) {
    require_valid(*saved_);
    Trace trace = sim::simulate(*saved_->job, saved_->schedule);
    return {std::move(*saved_), std::move(trace)};
  }
  const JobPtr planned = job();
  return sim::run(planned, strategy.empty() ? planned->options().strategy : strategy);
}

Plan obtain_plan(const std::string& file, const std::string& strategy,
                 const Invocation& invocation) {
  return Input(file, invocation).plan(strategy);
}

JobPtr obtain_job(const std::string& file, const Invocation& invocation) {
  return Input(file, invocation).job();
}

}  // namespace restitch::cli
