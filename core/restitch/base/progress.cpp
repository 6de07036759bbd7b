#include "restitch/base/progress.hpp"

namespace restitch {
namespace {

thread_local ProgressSink progress_sink;

}  // namespace

void set_progress_sink(ProgressSink sink) { progress_sink = std::move(sink); }

void report_progress(std::string_view activity, double fraction) {
  if (progress_sink) progress_sink(activity, fraction);
}

}  // namespace restitch
