// Takes the place of simgrid_network.cpp in a Python package that is built without SimGrid.
#include "restitch/base/error.hpp"
#include "sim/simgrid_network.hpp"

namespace restitch::sim {

Driver best_driver() { return Driver::own; }

std::unique_ptr<Network> make_simgrid_network(const Topology& /*topology*/, double /*precision*/,
                                              Driver /*driver*/) {
  throw BackendError("this build has no SimGrid");
}

}  // namespace restitch::sim
