#pragma once

#include <string>
#include <vector>

#include "restitch/report/report.hpp"

namespace restitch {

/// Two significant digits, which is all that is known of a pause.
std::string format_pause(double seconds);

/// "2.4 s (1.5 s to 3.8 s)"
std::string format_pause_range(double low_s, double likely_s, double high_s);

/// What a report says of the pause, a line at a time.
std::vector<std::string> pause_lines(const Pause& pause, double floor_s);

/// The stacks side by side.
std::string to_text(const std::vector<Pause>& pauses);

Json to_json(const Pause& pause);

}  // namespace restitch
