#include "restitch/advise/advise.hpp"

#include <nlohmann/json.hpp>

#include "cli/input.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/text.hpp"

namespace restitch::cli {

Action declare_advise(Arguments& arguments) {
  struct Given {
    std::string file;
    std::vector<std::string> vary;
  };
  auto given = std::make_shared<Given>();
  arguments.text("file", given->file, "A scenario");
  arguments.texts("--vary", given->vary,
                  "What to search, with commas: ranks (the default), or degrees such as target.tp");
  return [given](const Invocation& invocation) {
    std::vector<std::string> keys;
    for (const std::string& list : given->vary)
      std::ranges::copy(split(list, ','), std::back_inserter(keys));
    const Input input(given->file, invocation);
    const Advice advice = advise(input.document(), input.origin(), keys, [](const JobPtr& job) {
      const sim::Run run = sim::run(job, job->options().strategy);
      return make_report(run.plan, run.trace);
    });
    invocation.json ? print_json(to_json(advice)) : print(to_text(advice));
    return 0;
  };
}

}  // namespace restitch::cli
