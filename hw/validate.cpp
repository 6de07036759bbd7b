#include "hw/validate.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "hw/cases.hpp"
#include "restitch/base/files.hpp"
#include "restitch/export/perfetto.hpp"

namespace restitch::hw {
namespace {

std::string cases_text(const std::vector<Case>& cases, const Platform& platform, bool json) {
  const Case& first = cases.front();
  if (!json) return first.point ? to_text(cases, platform) : to_text(first, platform);
  if (!first.point) return json_line(to_json(first, platform));
  Json results = Json::array();
  Index checked_bytes = 0;
  Index mismatches = 0;
  for (const Case& each : cases) {
    results.push_back(to_json(each, platform));
    if (!each.ours.measured) continue;
    checked_bytes += each.ours.measured->findings.checked_bytes;
    mismatches += each.ours.measured->findings.mismatches;
  }
  return json_line(Json{{"backend", platform.backend},
                        {"verified", std::ranges::none_of(cases, &Case::failed)},
                        {"checked_bytes", checked_bytes},
                        {"mismatches", mismatches},
                        {"results", results}});
}

}  // namespace

int validate(const Request& request, const Frontend& frontend) {
  note_output(request.trace);
  const Settings settings = read_settings(request);
  std::vector<Case> cases =
      load_cases(frontend.read(request.file), request, settings, frontend.predict);

  World world(settings.timeout);
  const std::unique_ptr<Backend> backend = settings.make_backend(world);
  for (Case& each : cases) run_case(each, *backend, world, settings.method);
  if (std::ranges::none_of(cases, [](const Case& each) { return !!each.ours.measured; })) {
    throw NotApplicable(cases.front().ours.skipped);
  }

  if (world.process() == 0) {
    frontend.print(cases_text(cases, platform_of(settings, *backend, world), request.json));
    if (!request.trace.empty()) {
      const Attempt& run = cases.front().ours;
      write_atomically(request.trace, [&](std::ostream& out) {
        write_saved(out, *run.plan, &run.measured->trace,
                    perfetto_events(*run.plan, run.measured->trace));
      });
    }
  }
  world.barrier("to finish");
  return std::ranges::any_of(cases, &Case::failed) ? 1 : 0;
}

}  // namespace restitch::hw
