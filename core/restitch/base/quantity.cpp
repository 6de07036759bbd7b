#include "restitch/base/quantity.hpp"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "restitch/base/error.hpp"
#include "restitch/base/text.hpp"

namespace restitch {
namespace {

struct Quantity {
  std::string digits;
  double value = 0;
  std::string unit;
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

Quantity split_quantity(std::string_view text) {
  text = trim(text);
  if (text.find(',') != std::string_view::npos) {
    throw InputError(fmt::format(
        "the comma in '{}' is ambiguous; write a decimal point, or _ between thousands", text));
  }
  std::string plain;
  for (std::size_t i = text.starts_with('+') ? 1 : 0; i < text.size(); ++i) {
    const bool groups = text[i] == '_' && i > 0 && i + 1 < text.size() && is_digit(text[i - 1]) &&
                        is_digit(text[i + 1]);
    if (!groups) plain += text[i];
  }
  Quantity quantity;
  const auto [rest, error] =
      std::from_chars(plain.data(), plain.data() + plain.size(), quantity.value);
  if (error == std::errc::result_out_of_range) {
    throw InputError(fmt::format("'{}' is out of range", text));
  }
  if (error != std::errc() || !std::isfinite(quantity.value)) {
    throw InputError(fmt::format("'{}' is not a number", text));
  }
  quantity.digits = plain.substr(0, rest - plain.data());
  for (const char c : plain.substr(quantity.digits.size())) {
    if (c != ' ' && c != '\t') quantity.unit += c;
  }
  return quantity;
}

/// Multiplies by a power of ten in the text, so that "5 us" is exactly the double 5e-6.
double times_power_of_ten(const Quantity& quantity, int exponent) {
  const std::string scaled = fmt::format("{}e{}", quantity.digits, exponent);
  double value = quantity.value * std::pow(10.0, exponent);
  if (quantity.digits.find_first_of("eE") == std::string::npos) {
    std::from_chars(scaled.data(), scaled.data() + scaled.size(), value);
  }
  return value;
}

/// Applies the prefix "", "k", "ki", "m", ... in any letter case.
std::optional<double> with_prefix(const Quantity& quantity, std::string_view prefix) {
  const std::string lower = to_lower(prefix);
  if (lower.empty()) return quantity.value;
  const auto step = std::string_view("kmgtp").find(lower[0]);
  if (step == std::string_view::npos) return std::nullopt;
  const int power = static_cast<int>(step) + 1;
  if (lower.size() == 1) return times_power_of_ten(quantity, 3 * power);
  if (lower.substr(1) == "i") return std::ldexp(quantity.value, 10 * power);
  return std::nullopt;
}

std::int64_t whole(double value, std::string_view text) {
  if (std::abs(value) >= 9.2e18) throw InputError(fmt::format("'{}' is too large", text));
  return std::llround(value);
}

bool strip_suffix(std::string& unit, std::string_view suffix) {
  if (!to_lower(unit).ends_with(suffix)) return false;
  unit.resize(unit.size() - suffix.size());
  return true;
}

std::string format_scaled(double value, std::span<const char* const> units) {
  std::size_t unit = 0;
  for (; std::abs(value) >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  if (value >= 99.95 || value == std::floor(value))
    return fmt::format("{:.0f} {}", value, units[unit]);
  return fmt::format("{:.{}f} {}", value, value >= 9.995 ? 1 : 2, units[unit]);
}

}  // namespace

double parse_number(std::string_view text) {
  const Quantity quantity = split_quantity(text);
  if (!quantity.unit.empty()) throw InputError(fmt::format("'{}' is not a plain number", text));
  return quantity.value;
}

std::int64_t parse_integer(std::string_view text) {
  const Quantity quantity = split_quantity(text);
  if (!quantity.unit.empty() || quantity.value != std::floor(quantity.value)) {
    throw InputError(fmt::format("'{}' is not a whole number", text));
  }
  if (quantity.value != 0 && quantity.digits.size() <= 7 && quantity.digits.ends_with(".000")) {
    throw InputError(fmt::format("'{}' is ambiguous; write it without the point", trim(text)));
  }
  std::int64_t exact = 0;
  const char* end = quantity.digits.data() + quantity.digits.size();
  const auto [rest, error] = std::from_chars(quantity.digits.data(), end, exact);
  return error == std::errc() && rest == end ? exact : whole(quantity.value, text);
}

std::int64_t parse_bytes(std::string_view text) {
  const Quantity quantity = split_quantity(text);
  if (quantity.unit.empty()) return parse_integer(text);
  std::string prefix = quantity.unit;
  if (prefix.size() == 2 && prefix[1] == 'b' &&
      std::isupper(static_cast<unsigned char>(prefix[0])) != 0) {
    throw InputError(
        fmt::format("'{}' is in bits; a size is in bytes, such as {}B", text, prefix[0]));
  }
  const bool bytes =
      strip_suffix(prefix, "bytes") || strip_suffix(prefix, "byte") || strip_suffix(prefix, "b");
  const std::optional<double> value = with_prefix(quantity, prefix);
  if (!bytes && value && prefix.size() == 1) {
    const char letter = static_cast<char>(std::toupper(static_cast<unsigned char>(prefix[0])));
    throw InputError(
        fmt::format("'{}' is ambiguous; write {}B for powers of 1000 or {}iB for powers of 1024",
                    text, letter, letter));
  }
  if (!value) {
    throw InputError(
        fmt::format("unknown unit in '{}'; write a size such as 256 MiB or 2 GB", text));
  }
  return whole(*value, text);
}

double parse_rate(std::string_view text) {
  const Quantity quantity = split_quantity(text);
  if (quantity.unit.empty()) {
    throw InputError(fmt::format("'{0}' has no unit; write {0} GB/s for bytes or {0} Gb/s for bits",
                                 trim(text)));
  }
  std::string unit = quantity.unit;
  const bool per_second =
      strip_suffix(unit, "/s") || strip_suffix(unit, "/sec") || strip_suffix(unit, "ps");
  double bytes_per_unit = 0;
  if (strip_suffix(unit, "bit") || strip_suffix(unit, "bits")) {
    bytes_per_unit = 0.125;
  } else if (strip_suffix(unit, "byte") || strip_suffix(unit, "bytes")) {
    bytes_per_unit = 1;
  } else if (unit.ends_with('B') || unit.ends_with('b')) {
    // Only mixed case shows that the b's case was meant; GB/s is the one exception by custom.
    const bool one_case =
        quantity.unit == to_lower(quantity.unit) || quantity.unit.ends_with("BPS");
    if (one_case && per_second && unit != "kb") {
      throw InputError(
          fmt::format("'{}' is ambiguous; write GB/s for bytes or Gb/s for bits", text));
    }
    bytes_per_unit = unit.back() == 'B' ? 1 : 0.125;
    unit.pop_back();
  }
  const std::optional<double> value = with_prefix(quantity, unit);
  if (!per_second || bytes_per_unit == 0 || !value) {
    throw InputError(
        fmt::format("unknown unit in '{}'; write a rate such as 50 GB/s or 400 Gb/s", text));
  }
  if (!std::isfinite(*value)) throw InputError(fmt::format("'{}' is out of range", text));
  return *value * bytes_per_unit;
}

double parse_seconds(std::string_view text) {
  const Quantity quantity = split_quantity(text);
  if (quantity.unit.empty()) {
    throw InputError(fmt::format("'{0}' has no unit; write {0} us, {0} ms or {0} s", trim(text)));
  }
  std::string unit = to_lower(quantity.unit);
  strip_suffix(unit, "ec");
  constexpr std::array<std::pair<std::string_view, int>, 6> exponents{
      {{"s", 0}, {"ms", -3}, {"us", -6}, {"\u00b5s", -6}, {"\u03bcs", -6}, {"ns", -9}}};
  for (const auto& [name, exponent] : exponents) {
    if (unit == name) return times_power_of_ten(quantity, exponent);
  }
  throw InputError(fmt::format("unknown unit in '{}'; write a time in ns, us, ms or s", text));
}

std::string format_bytes(double bytes) {
  return format_scaled(bytes, std::array{"B", "kB", "MB", "GB", "TB", "PB"});
}

std::string format_rate(double bytes_per_second) { return format_bytes(bytes_per_second) + "/s"; }

std::string format_seconds(double seconds) {
  return seconds == 0 ? "0 s" : format_scaled(seconds * 1e9, std::array{"ns", "us", "ms", "s"});
}

}  // namespace restitch
