#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace restitch {

// Parsers throw InputError with the cause and the cure, but no position: the caller adds that.

/// Decimal only; takes `8_192` and `1e9`.
std::int64_t parse_integer(std::string_view text);
double parse_number(std::string_view text);
/// `256 MiB`; a bare number is bytes.
std::int64_t parse_bytes(std::string_view text);
/// `400 Gb/s` or `50 GB/s`, in bytes per second. The unit is required.
double parse_rate(std::string_view text);
/// `5 us`, in seconds. The unit is required.
double parse_seconds(std::string_view text);

// Three significant digits, for people.
std::string format_bytes(double bytes);
std::string format_rate(double bytes_per_second);
std::string format_seconds(double seconds);

}  // namespace restitch
