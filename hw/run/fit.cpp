#include "hw/run/fit.hpp"

#include <fmt/core.h>

#include <map>
#include <sstream>

#include "restitch/base/quantity.hpp"

namespace restitch::hw {

void require_memory(const std::vector<Seat>& seats, const std::vector<Index>& bytes,
                    const Backend& backend, World& world) {
  std::string claims;
  for (int device = 0, index = 0; device < std::ssize(seats); ++device) {
    if (seats[device].process != world.process()) continue;
    const MemoryPool pool = backend.pool(index++);
    claims += fmt::format("{} {} {}\n", bytes[device], pool.free_bytes, pool.name);
  }
  struct Demanded {
    double needed = 0;
    double free = 0;
  };
  std::map<std::string, Demanded> pools;
  for (const std::string& text : world.gather(claims, "to compare their memory")) {
    std::istringstream lines(text);
    Demanded claim;
    for (std::string name;
         lines >> claim.needed >> claim.free >> std::ws && std::getline(lines, name);) {
      pools[name] = {pools[name].needed + claim.needed, claim.free};
    }
  }
  for (const auto& [name, pool] : pools) {
    if (pool.needed <= pool.free) continue;
    throw BackendError(fmt::format(
        "too little memory: the ranks on {} need {}, and it has {} free. Shrink the tensors with "
        "--scale auto or a factor such as --scale {:.1g}, or spread the ranks over more machines",
        name, format_bytes(pool.needed), format_bytes(pool.free), pool.free / pool.needed / 2));
  }
}

void require_same_programs(const Programs& programs, World& world) {
  if (world.processes() == 1) return;
  std::uint64_t digest = 0;
  const auto add = [&](Index value) { digest = digest * 0x100000001b3U + value; };
  for (const program::Program& program : programs) {
    for (const program::Buffer& buffer : program.buffers) add(buffer.bytes());
    for (const program::Step& step : program.steps) {
      add(step.operations.back());
      for (const program::Message& m : step.messages) {
        for (const Index value : {Index{m.id}, Index{m.peer}, Index{m.buffer}, m.offset, m.bytes})
          add(value);
      }
    }
  }
  const auto digests = world.gather(std::to_string(digest), "to compare their plans");
  for (std::size_t process = 1; process < digests.size(); ++process) {
    if (digests[process] == digests[0]) continue;
    throw BackendError(fmt::format(
        "processes 0 and {} have different plans: give all the same file, options and release",
        process));
  }
}

}  // namespace restitch::hw
