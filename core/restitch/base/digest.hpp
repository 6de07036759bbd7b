#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace restitch {

/// FNV-1a. It tells contents apart, and is no defence against forgery. Saved files hold its
/// results, so it must never change.
class Digest {
 public:
  void add(std::string_view text) {
    for (const char byte : text) mix(static_cast<unsigned char>(byte));
  }
  void add(std::initializer_list<std::int64_t> numbers) {
    for (const std::int64_t number : numbers) {
      for (int shift = 0; shift < 64; shift += 8)
        mix(static_cast<std::uint64_t>(number) >> shift & 0xFF);
    }
  }
  void mix(std::uint64_t value) { state_ = (state_ ^ value) * 0x100000001b3; }

  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", state_); }

 private:
  std::uint64_t state_ = 0xcbf29ce484222325;
};

}  // namespace restitch
