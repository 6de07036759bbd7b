#include "cli/points.hpp"

#include <nlohmann/json.hpp>

#include "sim/simulate.hpp"

namespace restitch::cli {

Json run_point(const Sweep& sweep, Index point, const std::filesystem::path& origin,
               const std::string& strategy) {
  std::string name = origin.stem().string();
  Json result;
  const auto failure = [&](const std::exception& error, int status) {
    result = {{"scenario", name}, {"error", error.what()}, {"status", status}};
  };
  try {
    const Node document = sweep.document(point);
    if (const Node* own = document.find("name")) name = own->text();
    const JobPtr job = make_job(read_scenario(document, origin));
    const sim::Run run = sim::run(job, strategy.empty() ? job->options().strategy : strategy);
    result = to_json(make_report(run.plan, run.trace));
  } catch (const CheckFailed& error) {
    failure(error, 1);
  } catch (const InputError& error) {
    failure(error, 2);
  } catch (const std::exception& error) {
    failure(error, 3);
  }
  result["point"] = Json::parse(to_json_text(sweep.values(point)));
  return result;
}

int status_of(const Json& result) {
  if (result.contains("error")) return result.at("status").get<int>();
  return result.at("unmet_expectations").empty() ? 0 : 1;
}

}  // namespace restitch::cli
