#pragma once

#include <functional>
#include <string_view>

namespace restitch {

/// Receives what is being done, and how much of that is done, from 0 to 1.
using ProgressSink = std::function<void(std::string_view activity, double fraction)>;

/// Sets the calling thread's sink. There is none by default.
void set_progress_sink(ProgressSink sink);
void report_progress(std::string_view activity, double fraction);

}  // namespace restitch
