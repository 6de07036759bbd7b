#include "restitch/base/progress.hpp"

#include "restitch/base/progress_step.hpp"

namespace restitch {
namespace {

thread_local ProgressSink progress_sink;

}  // namespace

void set_progress_sink(ProgressSink sink) { progress_sink = std::move(sink); }

void report_progress(std::string_view activity, double fraction) {
  if (progress_sink) progress_sink(activity, fraction);
}

ProgressStep::ProgressStep(const std::string& name, double fraction) : outer_(progress_sink) {
  if (!outer_) return;
  outer_(name, fraction);
  progress_sink = [this, name, fraction](std::string_view activity, double) {
    outer_(name + ": " + std::string(activity), fraction);
  };
}

ProgressStep::~ProgressStep() { progress_sink = std::move(outer_); }

}  // namespace restitch
