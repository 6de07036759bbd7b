// Every member in order, numbers as zigzag varints, and lists after their length.
#include "restitch/program/encoding.hpp"

#include <type_traits>

#include "restitch/base/error.hpp"

namespace restitch::program {
namespace {

constexpr std::string_view encoding_header = "restitch-program 1\n";

/// Calls `visit` with all members of a struct. The bindings stop compiling when one is added.
template <class Item, class Visit>
void visit_members(Item& item, Visit& visit) {
  using Plain = std::remove_const_t<Item>;
  if constexpr (std::is_same_v<Plain, Kernel>) {
    auto& [a, b] = item;
    visit(a, b);
  } else if constexpr (std::is_same_v<Plain, Program>) {
    auto& [a, b, c] = item;
    visit(a, b, c);
  } else if constexpr (std::is_same_v<Plain, View>) {
    auto& [a, b, c, d] = item;
    visit(a, b, c, d);
  } else if constexpr (std::is_same_v<Plain, Move>) {
    auto& [a, b, c, d, e, f] = item;
    visit(a, b, c, d, e, f);
  } else if constexpr (std::is_same_v<Plain, Buffer>) {
    auto& [a, b, c, d, e, f, g, h, i] = item;
    visit(a, b, c, d, e, f, g, h, i);
  } else if constexpr (std::is_same_v<Plain, Message> || std::is_same_v<Plain, Quantize>) {
    auto& [a, b, c, d, e, f, g, h] = item;
    visit(a, b, c, d, e, f, g, h);
  } else {
    auto& [a, b, c, d, e, f, g] = item;
    visit(a, b, c, d, e, f, g);
  }
}

template <class Item>
concept Resizable = requires(Item item) { item.resize(0); };

struct Encoder {
  std::string bytes{encoding_header};

  template <class... Items>
  void operator()(const Items&... items) {
    (write(items), ...);
  }

  void write(char letter) { write(static_cast<unsigned char>(letter)); }

  template <class Item>
  void write(const Item& item) {
    if constexpr (std::is_scalar_v<Item>) {
      const auto number = static_cast<Index>(item);
      auto rest =
          static_cast<std::uint64_t>(number) << 1 ^ static_cast<std::uint64_t>(number >> 63);
      for (; rest >= 0x80; rest >>= 7) bytes.push_back(static_cast<char>(rest | 0x80));
      bytes.push_back(static_cast<char>(rest));
    } else if constexpr (requires { item.begin(); }) {
      if constexpr (Resizable<Item>) write(item.size());
      for (const auto& element : item) write(element);
    } else if constexpr (requires { item.has_value(); }) {
      write(item.has_value());
      if (item) write(*item);
    } else {
      visit_members(item, *this);
    }
  }
};

struct Decoder {
  std::string_view bytes;

  template <class... Items>
  void operator()(Items&... items) {
    (read(items), ...);
  }

  static void require(bool sound) {
    if (!sound) throw InputError("the program is damaged or cut short");
  }

  Index number() {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      require(!bytes.empty() && shift < 64);
      const auto byte = static_cast<unsigned char>(bytes.front());
      bytes.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return static_cast<Index>(value >> 1 ^ (0 - (value & 1)));
    }
  }

  template <class Item>
  void read(Item& item) {
    if constexpr (std::is_scalar_v<Item>) {
      item = static_cast<Item>(number());
    } else if constexpr (requires { item.begin(); }) {
      if constexpr (Resizable<Item>) {
        const Index size = number();
        require(size >= 0 && size <= std::ssize(bytes));
        item.resize(size);
      }
      for (auto& element : item) read(element);
    } else if constexpr (requires { item.has_value(); }) {
      if (number() != 0) read(item.emplace());
    } else {
      visit_members(item, *this);
    }
  }
};

}  // namespace

std::string encode(const Program& program) {
  Encoder encoder;
  encoder(program);
  return std::move(encoder.bytes);
}

Program decode(std::string_view bytes) {
  if (!bytes.starts_with(encoding_header))
    throw InputError("this is not a program, or another release of Restitch made it");
  Decoder decoder{bytes.substr(encoding_header.size())};
  Program program;
  decoder(program);
  Decoder::require(decoder.bytes.empty());
  return program;
}

}  // namespace restitch::program
