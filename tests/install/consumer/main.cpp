#include <iostream>
#include <restitch/planner/strategy.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const restitch::JobPtr job = restitch::make_job(restitch::load_scenario(argv[1]));
  const restitch::Plan plan = restitch::make_plan(job, "auto");
  std::cout << job->demand.needed_bytes() << " bytes in " << plan.schedule.operations.size()
            << " operations\n";
}
