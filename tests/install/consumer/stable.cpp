// The stable API from end to end: two layout files in, the program of one rank out.
#include <iostream>
#include <restitch/base/error.hpp>
#include <restitch/layout/layout_file.hpp>
#include <restitch/planner/strategy.hpp>
#include <restitch/problem/problem.hpp>
#include <restitch/program/program.hpp>
#include <restitch/report/report.hpp>
#include <restitch/saved/saved.hpp>
#include <restitch/verify/verify.hpp>

int main(int argc, char** argv) try {
  using namespace restitch;
  if (argc != 3) return 2;
  Cluster cluster = cluster_preset("h100");
  cluster.nodes = 1;
  cluster.nics_per_node = 8;
  const SideLayout source = seat(load_layout(argv[1]).side, {0, 1, 2, 3});
  const SideLayout target = seat(load_layout(argv[2]).side, {4, 5, 6, 7});
  const Problem problem{"sync", join_sides(source, target), link_graph_of(cluster)};
  const Plan plan = make_plan(make_job(problem), "direct");

  Index received = 0;
  for (const program::Step& step : program::lower(plan, 4).steps) {
    for (const program::Message& message : step.messages)
      received += message.sends ? 0 : message.bytes;
  }
  std::cout << "rank 4 receives " << received << " bytes\n";
} catch (const restitch::InputError& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
