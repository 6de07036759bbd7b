#include "cli/command.hpp"

namespace restitch::cli {

Action declare_run(Arguments& arguments);
Action declare_compare(Arguments& arguments);
Action declare_advise(Arguments& arguments);
Action declare_layout(Arguments& arguments);
Action declare_map(Arguments& arguments);
Action declare_plan(Arguments& arguments);
Action declare_verify(Arguments& arguments);
Action declare_calibrate(Arguments& declared);
Action declare_validate(Arguments& arguments);
Action declare_batch(Arguments& arguments);
Action declare_export(Arguments& arguments);
Action declare_lower(Arguments& arguments);
Action declare_trace(Arguments& arguments);
Action declare_example(Arguments& arguments);

const std::vector<Command>& commands() {
  static const std::vector<Command> all{
      {"run", "Plan, verify and simulate a scenario, a sweep or a saved plan", declare_run},
      {"compare", "Run every strategy that applies, as one table", declare_compare},
      {"advise", "Rank the changes that shorten a sync", declare_advise},
      {"layout", "Show who holds what, or write one side as a layout file", declare_layout},
      {"map", "Show the stamp map, stage by stage", declare_map},
      {"plan", "Save a verified plan", declare_plan},
      {"verify", "Check a saved plan", declare_verify},
      {"calibrate", "Fit a cluster to logs of nccl-tests, or a stack to measured pauses",
       declare_calibrate},
      {"validate", "Run a plan on real memory, check every value, and time it", declare_validate},
      {"batch", "Run files, folders and sweeps on all cores, into one report", declare_batch},
      {"export", "Write a plan as one program for each rank", declare_export},
      {"lower", "Write the programs that the Python package runs", declare_lower},
      {"trace", "Make a trace of the times that a live sync measured", declare_trace},
      {"example", "List or print the built-in examples and presets", declare_example},
  };
  return all;
}

}  // namespace restitch::cli
