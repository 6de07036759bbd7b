// SimGrid's defaults model TCP over the Internet. Here its CM02 model is set to plain max-min
// sharing, and links have no latency, because CM02 would share bandwidth in inverse proportion to
// it.

#include "sim/simgrid_network.hpp"

#include <fmt/core.h>
#include <simgrid/forward.h>
#include <simgrid/version.h>

#include <algorithm>
#include <array>
#include <simgrid/kernel/Timer.hpp>
#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <unordered_map>
#include <utility>

#include "restitch/base/error.hpp"

namespace restitch::sim {
namespace {

namespace s4u = simgrid::s4u;
namespace kernel = simgrid::kernel;

/// Answers every routing question with the route of the flow that is being started.
class GivenRouteZone : public kernel::routing::NetZoneImpl {
 public:
#if SIMGRID_VERSION_MAJOR < 4
  GivenRouteZone() : NetZoneImpl("cluster") {}  // the first zone is the root

  s4u::Host* make_host(const std::string& name) { return get_iface()->create_host(name, 1); }
  s4u::Link* make_link(const std::string& name, double rate) {
    return get_iface()->create_link(name, rate);
  }
#else
  /// Asking for the root creates the models, which must precede any other zone.
  explicit GivenRouteZone(s4u::NetZone* root = s4u::Engine::get_instance()->get_netzone_root())
      : NetZoneImpl("cluster") {
    set_parent(root->get_impl());
  }

  s4u::Host* make_host(const std::string& name) { return get_iface()->add_host(name, 1); }
  s4u::Link* make_link(const std::string& name, double rate) {
    return get_iface()->add_link(name, rate);
  }
#endif

  std::vector<kernel::resource::StandardLinkImpl*> route;

 private:
  void get_local_route(const kernel::routing::NetPoint* /*from*/,
                       const kernel::routing::NetPoint* /*to*/, kernel::routing::Route* into,
                       double* /*latency*/) override {
    into->link_list_ = route;
  }
};

/// By its name, since SimGrid 3.34 and later do not install the header of its type.
kernel::resource::Model& network_model(const s4u::Engine& engine) {
  for (kernel::resource::Model* model : engine.get_all_models()) {
    if (model->get_name().ends_with("CM02")) return *model;
  }
  throw BackendError("this SimGrid has no network model CM02");
}

class SimGridNetwork : public Network {
 public:
  SimGridNetwork(const Topology& topology, double precision, Driver driver)
      : engine_("restitch"), driver_(driver) {
    xbt_log_control_set("root.thresh:critical");
    const char* precision_key = SIMGRID_VERSION < 33400 ? "surf/precision" : "precision/timing";
    for (const std::string& setting :
         {std::string("network/model:CM02"), std::string("network/crosstraffic:0"),
          std::string("network/TCP-gamma:1e30"), fmt::format("{}:{}", precision_key, precision)}) {
      s4u::Engine::set_config(setting);
    }
    zone_ = new GivenRouteZone();  // the engine owns it
    sender_ = zone_->make_host("sender")->seal();
    receiver_ = zone_->make_host("receiver")->seal();
    for (const Link& link : topology.links()) {
      // SimGrid refuses a link of no bandwidth, and no verified schedule uses one.
      links_.push_back(
          link.rate > 0
              ? zone_->make_link(std::to_string(links_.size()), link.rate)->seal()->get_impl()
              : nullptr);
    }
    zone_->get_iface()->seal();
    model_ = &network_model(engine_);
  }

  void start(int flow, std::span<const LinkId> links, Index bytes, double max_rate) override {
    zone_->route.clear();
    for (const LinkId link : links) zone_->route.push_back(links_[link]);
    if (driver_ == Driver::fast && comm_) {
      comm_->set_state(s4u::Activity::State::INITED);
      comm_->set_payload_size(bytes)->start();
    } else {
      comm_ = s4u::Comm::sendto_async(sender_, receiver_, bytes);
    }
    kernel::resource::Action& action = model_->get_started_action_set()->back();
    if (max_rate != unlimited)
      action.set_bound(max_rate);  // Comm::set_rate is ignored between hosts
    if (driver_ == Driver::fast) {
      flows_[&action] = {flow, nullptr};
    } else {
      flows_[comm_.get()] = {flow, comm_};
    }
  }

  void run(const Listener& listener) override {
    notify_ = [&listener, this] {
      const double deadline = listener(s4u::Engine::get_clock(), std::exchange(ended_, {}));
      if (timer_ != nullptr && timer_->get_date() <= deadline) return;
      if (timer_ != nullptr) timer_->remove();
      timer_ = deadline == unlimited ? nullptr : kernel::timer::Timer::set(deadline, [this] {
        timer_ = nullptr;
        notify_();
      });
    };
    if (driver_ == Driver::fast) {
      s4u::Engine::on_time_advance_cb([this](double /*elapsed*/) {
        while (kernel::resource::Action* action = model_->extract_done_action()) {
          ended_.push_back(flows_.extract(action).mapped().id);
          action->unref();
        }
        if (!ended_.empty()) notify_();
      });
    } else {
      s4u::Comm::on_completion_cb([this](const auto& comm) {
        auto entry = flows_.extract(static_cast<const s4u::Comm*>(&comm));
        if (entry.empty()) return;
        ended_.push_back(entry.mapped().id);
        retired_.push_back(std::move(entry.mapped().comm));
        notify_();
      });
    }
    notify_();
    engine_.run();
  }

 private:
  struct Flow {
    int id;
    s4u::CommPtr comm;
  };

  s4u::Engine engine_;
  Driver driver_;
  GivenRouteZone* zone_ = nullptr;
  s4u::Host* sender_ = nullptr;
  s4u::Host* receiver_ = nullptr;
  kernel::resource::Model* model_ = nullptr;
  std::vector<kernel::resource::StandardLinkImpl*> links_;
  s4u::CommPtr comm_;
  std::unordered_map<const void*, Flow> flows_;  // by action or by Comm
  std::vector<s4u::CommPtr> retired_;            // SimGrid still uses a Comm after its callback
  std::vector<int> ended_;
  std::function<void()> notify_;
  kernel::timer::Timer* timer_ = nullptr;
};

}  // namespace

Driver best_driver() {
  constexpr std::array tried{332, 335, 400, 401};
  return std::ranges::count(tried, SIMGRID_VERSION / 100) > 0 ? Driver::fast : Driver::documented;
}

std::unique_ptr<Network> make_simgrid_network(const Topology& topology, double precision,
                                              Driver driver) {
  return std::make_unique<SimGridNetwork>(topology, precision, driver);
}

}  // namespace restitch::sim
