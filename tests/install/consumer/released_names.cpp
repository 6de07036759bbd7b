// Frozen: every public name of the release 6313ec2, with its type, under the header that had it.
// The file is compiled once for each header, with no other included. Never edit it to make it pass.
#include <type_traits>
#include <utility>

namespace {

/// Makes the linker find each.
template <class... Things>
void use(const Things&... things) {
  static const void* volatile sink;
  ((sink = &things), ...);
  static_cast<void>(sink);
}
template <class Type, class Owner>
void member(Type Owner::* pointer) {
  use(pointer);
}
template <class Type>
void function(Type* pointer) {
  use(pointer);
}
template <class Type, class... Arguments>
void construct(Arguments... arguments) {
  use(Type(std::forward<Arguments>(arguments)...));
}

}  // namespace

#if HEADER == 0
#include <restitch/base/error.hpp>
namespace restitch {
void names_0() {
  use(sizeof(InputError));
  use(sizeof(NotApplicable));
  use(sizeof(CheckFailed));
  use(sizeof(BackendError));
}
}  // namespace restitch

#elif HEADER == 1
#include <restitch/base/files.hpp>
namespace restitch {
void names_1() {
  function<std::string(std::string, std::string_view)>(&decode_text);
  function<std::string(const std::filesystem::path&, std::int64_t)>(&read_text);
  function<void(const std::filesystem::path&, const std::filesystem::path&)>(&refuse_overwriting);
  function<void(const std::filesystem::path&, const std::function<void(std::ostream&)>&)>(
      &write_atomically);
  function<void(const std::filesystem::path&, std::string_view)>(&write_atomically);
}
}  // namespace restitch

#elif HEADER == 2
#include <restitch/base/limits.hpp>
namespace restitch::limits {
void names_2() {
  use(ranks);
  use(tensor_dims);
  use(tensors);
  use(tiles);
  use(pieces);
  use(operations);
  use(total_bytes);
  use(nesting);
  use(document_nodes);
  use(text_file_bytes);
  use(plan_file_bytes);
  use(sweep_points);
}
}  // namespace restitch::limits

#elif HEADER == 3
#include <restitch/base/pasted.hpp>
namespace restitch {
void names_3() {
  function<std::string(std::string)>(&quote_torch_sizes);
  function<std::string_view(std::string_view)>(&without_curly_quotes);
  function<std::string_view(std::string_view)>(&syntax_advice);
  use(sizeof(CommaWatch));
  member<void(const std::string&, int, int), CommaWatch>(&CommaWatch::add);
}
}  // namespace restitch

#elif HEADER == 4
#include <restitch/base/progress.hpp>
namespace restitch {
void names_4() {
  use(std::type_identity<ProgressSink>());
  function<void(ProgressSink)>(&set_progress_sink);
  function<void(std::string_view, double)>(&report_progress);
}
}  // namespace restitch

#elif HEADER == 5
#include <restitch/base/quantity.hpp>
namespace restitch {
void names_5() {
  function<std::int64_t(std::string_view)>(&parse_integer);
  function<double(std::string_view)>(&parse_number);
  function<std::int64_t(std::string_view)>(&parse_bytes);
  function<double(std::string_view)>(&parse_rate);
  function<double(std::string_view)>(&parse_seconds);
  function<std::string(double)>(&format_bytes);
  function<std::string(double)>(&format_rate);
  function<std::string(double)>(&format_seconds);
}
}  // namespace restitch

#elif HEADER == 6
#include <restitch/base/text.hpp>
namespace restitch {
void names_6() {
  function<std::string(std::string_view)>(&to_lower);
  function<std::string_view(std::string_view)>(&trim);
  function<std::vector<std::string>(std::string_view, char)>(&split);
  function<std::string(std::string_view, std::span<const std::string>)>(&suggest);
  function<std::string(std::span<const int>)>(&format_ranks);
  function<std::string(const std::vector<std::vector<std::string> >&, int)>(&format_table);
}
}  // namespace restitch

#elif HEADER == 7
#include <restitch/calibrate/calibrate.hpp>
namespace restitch {
void names_7() {
  use(sizeof(RunError));
  member<double>(&RunError::median);
  member<double>(&RunError::largest);
  use(sizeof(CalibratedRun));
  member<std::string>(&CalibratedRun::origin);
  member<CollectiveOp>(&CalibratedRun::op);
  member<int>(&CalibratedRun::ranks);
  member<int>(&CalibratedRun::nodes);
  member<Index>(&CalibratedRun::rows);
  member<Index>(&CalibratedRun::largest_bytes);
  member<RunError>(&CalibratedRun::before);
  member<RunError>(&CalibratedRun::after);
  use(sizeof(Calibration));
  member<Cluster>(&Calibration::before);
  member<Cluster>(&Calibration::after);
  member<std::vector<CalibratedRun> >(&Calibration::runs);
  member<std::vector<std::string> >(&Calibration::notes);
  function<Calibration(std::span<const LogRun>, const Node&)>(&calibrate);
}
}  // namespace restitch

#elif HEADER == 8
#include <restitch/calibrate/fit.hpp>
namespace restitch {
void names_8() {
  use(sizeof(Unknown));
  member<std::string>(&Unknown::key);
  member<std::vector<double*> >(&Unknown::fields);
  member<double>(&Unknown::max);
  member<double>(&Unknown::pull);
  use(sizeof(Sample));
  member<const Cluster*>(&Sample::cluster);
  member<NcclCall>(&Sample::call);
  member<double>(&Sample::seconds);
  member<double>(&Sample::weight);
  member<double() const, Sample>(&Sample::error);
  function<void(std::span<const Unknown>, std::span<const Sample>)>(&fit);
  function<double(std::span<const Sample>)>(&median_error);
}
}  // namespace restitch

#elif HEADER == 9
#include <restitch/calibrate/nccl_log.hpp>
namespace restitch {
void names_9() {
  use(sizeof(LogRow));
  member<Index>(&LogRow::bytes);
  member<DType>(&LogRow::dtype);
  member<ReduceOp>(&LogRow::reduce);
  member<int>(&LogRow::root);
  member<double>(&LogRow::seconds);
  member<double>(&LogRow::algorithm_bandwidth);
  member<double>(&LogRow::bus_bandwidth);
  use(sizeof(LogRun));
  member<std::string>(&LogRun::origin);
  member<std::optional<CollectiveOp> >(&LogRun::op);
  member<std::string>(&LogRun::gpu);
  member<std::vector<std::string> >(&LogRun::hosts);
  member<std::vector<LogRow> >(&LogRun::rows);
  function<std::vector<LogRun>(std::string_view, std::string_view)>(&parse_nccl_log);
}
}  // namespace restitch

#elif HEADER == 10
#include <restitch/cluster/cluster.hpp>
namespace restitch {
void names_10() {
  use(unlimited);
  use(sizeof(Wire));
  member<double>(&Wire::bandwidth);
  member<double>(&Wire::latency);
  member<double>(&Wire::efficiency);
  member<double>(&Wire::pair_rate);
  use(sizeof(NicFault));
  member<int>(&NicFault::node);
  member<int>(&NicFault::nic);
  member<double>(&NicFault::bandwidth);
  use(sizeof(HostCosts));
  member<double>(&HostCosts::per_message);
  member<double>(&HostCosts::per_bucket);
  member<double>(&HostCosts::per_tensor);
  use(sizeof(NcclCosts));
  member<double>(&NcclCosts::ll_efficiency);
  member<double>(&NcclCosts::ll_nic_rate);
  member<double>(&NcclCosts::ll128_efficiency);
  member<double>(&NcclCosts::ll128_startup);
  member<double>(&NcclCosts::simple_startup);
  member<double>(&NcclCosts::simple_nvlink_hop);
  member<double>(&NcclCosts::simple_nic_hop);
  member<double>(&NcclCosts::proxy_hop);
  member<double>(&NcclCosts::per_nic_peer);
  member<double>(&NcclCosts::ramp);
  member<double>(&NcclCosts::stall);
  member<double>(&NcclCosts::copy_efficiency);
  member<double>(&NcclCosts::all_to_all_efficiency);
  member<double>(&NcclCosts::tree_efficiency);
  member<double>(&NcclCosts::nvls_efficiency);
  member<double>(&NcclCosts::nvls_hop);
  use(sizeof(Cluster));
  member<std::string>(&Cluster::preset);
  member<int>(&Cluster::nodes);
  member<int>(&Cluster::gpus_per_node);
  member<int>(&Cluster::nodes_per_domain);
  member<Wire>(&Cluster::nvlink);
  member<bool>(&Cluster::in_switch_reduction);
  member<Wire>(&Cluster::nic);
  member<int>(&Cluster::nics_per_node);
  member<std::vector<NicFault> >(&Cluster::faults);
  member<int>(&Cluster::nodes_per_leaf);
  member<double>(&Cluster::oversubscription);
  member<Index>(&Cluster::gpu_memory);
  member<double>(&Cluster::memory_bandwidth);
  member<HostCosts>(&Cluster::host);
  member<NcclCosts>(&Cluster::nccl);
  member<int() const, Cluster>(&Cluster::gpus);
  member<int(Rank) const, Cluster>(&Cluster::node_of);
  member<int(Rank) const, Cluster>(&Cluster::domain_of);
  member<int() const, Cluster>(&Cluster::domains);
  function<const std::vector<std::string>&()>(&preset_names);
  function<Cluster(std::string_view)>(&cluster_preset);
}
}  // namespace restitch

#elif HEADER == 11
#include <restitch/cluster/graph.hpp>
namespace restitch {
void names_11() {
  use(sizeof(Device));
  use(Device::Kind::gpu, Device::Kind::nvswitch, Device::Kind::nic, Device::Kind::leaf,
      Device::Kind::spine);
  member<Device::Kind>(&Device::kind);
  member<Rank>(&Device::rank);
  use(sizeof(Cable));
  member<LinkId>(&Cable::link);
  member<double>(&Cable::bandwidth);
  use(std::type_identity<ClusterGraph>());
  function<ClusterGraph(const Topology&, std::span<const Rank>)>(&make_graph);
}
}  // namespace restitch

#elif HEADER == 12
#include <restitch/cluster/topology.hpp>
namespace restitch {
void names_12() {
  use(std::type_identity<LinkId>());
  use(Direction::out, Direction::in);
  use(sizeof(Link));
  use(Link::Kind::nvlink, Link::Kind::nic, Link::Kind::uplink);
  member<Link::Kind>(&Link::kind);
  member<Direction>(&Link::direction);
  member<int>(&Link::owner);
  member<double>(&Link::bandwidth);
  member<double>(&Link::rate);
  use(sizeof(Topology));
  use(&construct<Topology, Cluster>);
  member<const Cluster&() const, Topology>(&Topology::cluster);
  member<const std::vector<Link>&() const, Topology>(&Topology::links);
  member<int() const, Topology>(&Topology::rails);
  member<int(Rank) const, Topology>(&Topology::rail_of);
  member<int(Rank) const, Topology>(&Topology::port_of);
  member<int(Rank) const, Topology>(&Topology::pod_of);
  member<int(Rank) const, Topology>(&Topology::leaf_of);
  function<LinkId(Rank, Direction)>(&Topology::nvlink);
  member<LinkId(Rank, Direction) const, Topology>(&Topology::nic);
  member<LinkId(Rank, Direction) const, Topology>(&Topology::uplink);
  member<bool(Rank, Rank) const, Topology>(&Topology::same_domain);
  member<bool(Rank, Rank) const, Topology>(&Topology::crosses_thin_spine);
  member<const Wire&(Rank, Rank) const, Topology>(&Topology::wire);
  member<void(Rank, Rank, std::vector<LinkId>&) const, Topology>(&Topology::append_route);
  member<std::string(LinkId) const, Topology>(&Topology::describe);
}
}  // namespace restitch

#elif HEADER == 13
#include <restitch/collective/algorithms.hpp>
namespace restitch::collective {
void names_13() {
  function<const std::vector<Strategy>&()>(&strategies);
  function<Schedule(const Job&, Index)>(&plan_ring);
  function<Schedule(const Job&, Index)>(&plan_tree);
  function<Schedule(const Job&, Index)>(&plan_halving_doubling);
  function<Schedule(const Job&, Index)>(&plan_direct);
  function<Schedule(const Job&, Index)>(&plan_hierarchical);
  function<Schedule(const Job&, Index)>(&ring_barrier);
  function<Schedule(const Job&, Index)>(&tree_barrier);
  function<Schedule(const Job&, Index)>(&doubling_barrier);
  function<Schedule(const Job&, Index)>(&direct_barrier);
  function<Schedule(const Job&, Index)>(&hierarchical_barrier);
}
}  // namespace restitch::collective

#elif HEADER == 14
#include <restitch/collective/collective.hpp>
namespace restitch {
void names_14() {
  function<std::string_view(CollectiveOp)>(&name_of);
  function<CollectiveOp(std::string_view)>(&parse_collective_op);
  function<bool(CollectiveOp)>(&reduces);
  function<bool(CollectiveOp)>(&has_root);
  function<bool(CollectiveOp)>(&is_point_to_point);
  function<double(CollectiveOp, int)>(&bus_factor);
  function<Workload(const Node&, int)>(&read_collective);
}
}  // namespace restitch

#elif HEADER == 15
#include <restitch/collective/exchange.hpp>
namespace restitch::collective {
void names_15() {
  use(sizeof(Exchange));
  use(&construct<Exchange, const Job&, Index, int>);
  member<void(Spread, int), Exchange>(&Exchange::add);
  member<Schedule(std::string)&&, Exchange>(&Exchange::finish);
}
}  // namespace restitch::collective

#elif HEADER == 16
#include <restitch/collective/group.hpp>
namespace restitch::collective {
void names_16() {
  use(sizeof(Domain));
  member<std::vector<Rank> >(&Domain::members);
  member<std::vector<Rank> >(&Domain::gateways);
  member<Rank(Index) const, Domain>(&Domain::gateway);
  member<std::vector<Rank>(Rank) const, Domain>(&Domain::starting_at);
  function<std::vector<Domain>(const Topology&, std::span<const Rank>)>(&domains_of);
  function<std::vector<Domain>(const Topology&, std::span<const Rank>, Rank)>(&domains_from);
  function<int(std::span<const Domain>)>(&stripe_count);
  function<void(const Topology&, Rank, Rank)>(&require_path);
}
}  // namespace restitch::collective

#elif HEADER == 17
#include <restitch/collective/nccl.hpp>
namespace restitch {
void names_17() {
  use(sizeof(SendRecvLoad));
  member<double>(&SendRecvLoad::nvlink_seconds);
  member<double>(&SendRecvLoad::nic_seconds);
  member<Index>(&SendRecvLoad::nvlink_message);
  member<Index>(&SendRecvLoad::nic_message);
  member<Index>(&SendRecvLoad::own_message);
  member<int>(&SendRecvLoad::peers);
  member<int>(&SendRecvLoad::nic_peers);
  member<Index>(&SendRecvLoad::nvlink_bytes);
  member<Index>(&SendRecvLoad::network_bytes);
  use(sizeof(NcclCall));
  member<CollectiveOp>(&NcclCall::op);
  member<Index>(&NcclCall::bytes);
  member<bool>(&NcclCall::switch_can_reduce);
  member<int>(&NcclCall::ranks);
  member<int>(&NcclCall::domains);
  member<int>(&NcclCall::widest_domain);
  member<int>(&NcclCall::nics);
  member<double>(&NcclCall::nic_bandwidth);
  member<SendRecvLoad>(&NcclCall::load);
  function<NcclCall(const Topology&, const Collective&)>(&describe_call);
  function<LibraryCall(const Cluster&, const NcclCall&)>(&predict_nccl);
  function<LibraryCall(const Cluster&, const NcclCall&)>(&predict_nvls);
}
}  // namespace restitch

#elif HEADER == 18
#include <restitch/collective/spread.hpp>
namespace restitch::collective {
void names_18() {
  use(sizeof(Block));
  member<Range>(&Block::range);
  member<Rank>(&Block::owner);
  use(sizeof(Move));
  member<int>(&Move::round);
  member<Rank>(&Move::from);
  member<Rank>(&Move::to);
  member<Range>(&Move::range);
  use(sizeof(Spread));
  member<std::vector<Block> >(&Spread::origins);
  member<std::vector<Move> >(&Spread::moves);
  member<Range>(&Spread::joint);
  member<void(int, Rank, Rank, Range), Spread>(&Spread::move);
  use(sizeof(Chunk));
  member<Index>(&Chunk::index);
  member<Index>(&Chunk::count);
  member<Index>(&Chunk::grain);
  member<Range(Range) const, Chunk>(&Chunk::of);
  use(sizeof(Pipeline));
  member<std::function<Spread(Chunk)> >(&Pipeline::spread);
  member<int>(&Pipeline::period);
  member<int>(&Pipeline::fill);
  member<bool>(&Pipeline::divisible);
  function<std::vector<Block>(const Job&, std::span<const Rank>)>(&blocks_of);
  function<Index(const Job&, int)>(&worthwhile_rounds);
  function<void(const Job&, Index, Index)>(&require_room);
  function<Schedule(const Job&, Index, const Pipeline&, std::string)>(&schedule_of);
  function<int(Spread&, int, std::span<const Rank>, std::span<const Index>)>(&spread_by_doubling);
  function<int(Spread&, int, std::span<const Rank>, Range)>(&spread_along);
  function<std::vector<Index>(Range, Index)>(&even_bounds);
}
}  // namespace restitch::collective

#elif HEADER == 19
#include <restitch/demand/demand.hpp>
namespace restitch {
void names_19() {
  use(sizeof(Holder));
  member<Rank>(&Holder::rank);
  member<int>(&Holder::contributor);
  use(sizeof(Format));
  member<DType>(&Format::source);
  member<DType>(&Format::wire);
  member<DType>(&Format::target);
  member<Reduction>(&Format::reduction);
  member<bool() const, Format>(&Format::partial);
  use(sizeof(Family));
  member<std::vector<int> >(&Family::tensors);
  member<std::vector<Index> >(&Family::first_copy);
  member<Index() const, Family>(&Family::copies);
  use(sizeof(Piece));
  member<Range>(&Piece::range);
  member<Box>(&Piece::box);
  member<int>(&Piece::family);
  member<int>(&Piece::source_cell);
  member<int>(&Piece::target_cell);
  use(sizeof(Stream));
  member<Range>(&Stream::range);
  member<int>(&Stream::format);
  member<int>(&Stream::needers);
  member<int>(&Stream::stage);
  member<int>(&Stream::holders);
  use(sizeof(Demand));
  member<std::vector<Format> >(&Demand::formats);
  member<std::vector<Family> >(&Demand::families);
  member<std::vector<std::vector<Holder> > >(&Demand::holder_sets);
  member<std::vector<std::vector<Rank> > >(&Demand::needer_sets);
  member<std::vector<Stream> >(&Demand::streams);
  member<std::vector<Piece> >(&Demand::pieces);
  member<Index() const, Demand>(&Demand::positions);
  member<std::span<const Stream>(Range) const, Demand>(&Demand::streams_in);
  member<std::span<const Piece>(Range) const, Demand>(&Demand::pieces_in);
  member<const Format&(Index) const, Demand>(&Demand::format_at);
  member<const Format&(const Stream&) const, Demand>(&Demand::format);
  member<const std::vector<Holder>&(const Stream&) const, Demand>(&Demand::holders);
  member<const std::vector<Rank>&(const Stream&) const, Demand>(&Demand::needers);
  member<const Holder*(const Stream&, Rank) const, Demand>(&Demand::holder);
  member<bool(const Stream&, Rank) const, Demand>(&Demand::needs);
  member<bool(const Stream&, Rank) const, Demand>(&Demand::has_value);
  member<std::vector<Rank>(const Stream&) const, Demand>(&Demand::missing);
  member<Index(const Stream&) const, Demand>(&Demand::wire_bytes);
  member<Index() const, Demand>(&Demand::needed_bytes);
  function<Demand(const Workload&)>(&make_demand);
}
}  // namespace restitch

#elif HEADER == 20
#include <restitch/demand/floor.hpp>
namespace restitch {
void names_20() {
  use(sizeof(Floor));
  member<double>(&Floor::seconds);
  member<std::string>(&Floor::cause);
  function<Floor(const Demand&, const Topology&, std::span<const Rank>)>(&find_floor);
}
}  // namespace restitch

#elif HEADER == 21
#include <restitch/demand/job.hpp>
namespace restitch {
void names_21() {
  use(sizeof(Footprint));
  member<Index>(&Footprint::source_bytes);
  member<Index>(&Footprint::target_bytes);
  member<Index>(&Footprint::padding_bytes);
  member<Index>(&Footprint::tensors);
  member<Index>(&Footprint::staging_bytes);
  member<Index>(&Footprint::source_quantize_traffic);
  member<Index>(&Footprint::target_quantize_traffic);
  use(sizeof(Job));
  member<Scenario>(&Job::scenario);
  member<Topology>(&Job::topology);
  member<Demand>(&Job::demand);
  member<Floor>(&Job::floor);
  member<std::vector<Footprint> >(&Job::footprints);
  member<const Cluster&() const, Job>(&Job::cluster);
  member<const Workload&() const, Job>(&Job::workload);
  member<const Options&() const, Job>(&Job::options);
  use(std::type_identity<JobPtr>());
  function<JobPtr(Scenario)>(&make_job);
}
}  // namespace restitch

#elif HEADER == 22
#include <restitch/demand/layout_classes.hpp>
namespace restitch {
void names_22() {
  use(sizeof(LayoutClasses));
  member<int(const Layout&), LayoutClasses>(&LayoutClasses::of);
}
}  // namespace restitch

#elif HEADER == 23
#include <restitch/demand/locate.hpp>
namespace restitch {
void names_23() {
  use(sizeof(Extent));
  member<Index>(&Extent::position);
  member<int>(&Extent::tensor);
  member<Index>(&Extent::copy);
  member<Box>(&Extent::box);
  member<const Piece*>(&Extent::piece);
  function<std::vector<Extent>(const Demand&, Range)>(&extents_of);
  function<Tile(const Workload&, const Extent&, Side, Rank)>(&locate);
  function<bool(const Job&, Range, Side, Rank)>(&is_contiguous);
  function<std::string(const Job&, Range)>(&describe_range);
}
}  // namespace restitch

#elif HEADER == 24
#include <restitch/export/perfetto.hpp>
namespace restitch {
void names_24() { function<ExtraMembers(const Plan&, const Trace&)>(&perfetto_events); }
}  // namespace restitch

#elif HEADER == 25
#include <restitch/export/rank_programs.hpp>
namespace restitch {
void names_25() { function<void(std::ostream&, const Plan&)>(&write_rank_programs); }
}  // namespace restitch

#elif HEADER == 26
#include <restitch/model/deployment.hpp>
namespace restitch::model {
void names_26() {
  use(sizeof(PatternRule));
  member<const Node*>(&PatternRule::node);
  member<std::optional<DType> >(&PatternRule::dtype);
  member<std::optional<std::vector<Placement> > >(&PatternRule::placements);
  member<Shape>(&PatternRule::mesh);
  member<std::vector<Rank> >(&PatternRule::ranks);
  use(sizeof(Precision));
  use(Precision::Scales::none, Precision::Scales::stored, Precision::Scales::staged);
  member<DType>(&Precision::stored);
  member<DType>(&Precision::held);
  member<Precision::Scales>(&Precision::scales);
  use(sizeof(Deployment));
  member<const Node*>(&Deployment::node);
  member<const Framework*>(&Deployment::framework);
  member<Degrees>(&Deployment::degrees);
  member<std::vector<Rank> >(&Deployment::ranks);
  member<std::vector<PatternRule> >(&Deployment::rules);
  member<std::vector<int> >(&Deployment::placing_rule);
  member<std::vector<Precision> >(&Deployment::precisions);
  function<Deployment(const Node&, Side, const Model&, Rank, int)>(&read_deployment);
  use(sizeof(Placed));
  member<Holding>(&Placed::weight);
  member<Holding>(&Placed::scales);
  member<int>(&Placed::stage);
  use(sizeof(SplitBlock));
  use(&construct<SplitBlock, const std::string&, bool>);
  member<bool>(&SplitBlock::staged);
  function<std::vector<Placed>(const Model&, const Deployment&)>(&place_weights);
  function<std::vector<Placed>(const Model&, const Deployment&)>(&place_legally);
  function<LayoutPtr(const Layout&)>(&unfused_layout);
  function<LayoutPtr(const Weight&, const Layout&, Index, bool)>(&scale_layout);
}
}  // namespace restitch::model

#elif HEADER == 27
#include <restitch/model/framework.hpp>
namespace restitch::model {
void names_27() {
  use(sizeof(Degrees));
  member<Index>(&Degrees::gpus);
  member<Index>(&Degrees::tp);
  member<Index>(&Degrees::cp);
  member<Index>(&Degrees::pp);
  member<Index>(&Degrees::ep);
  member<Index>(&Degrees::etp);
  member<Index>(&Degrees::dp);
  member<Index>(&Degrees::dp_replicate);
  member<bool>(&Degrees::expert_parallel);
  member<std::vector<Index> >(&Degrees::layers_per_stage);
  member<Index() const, Degrees>(&Degrees::stage_gpus);
  use(std::type_identity<Degree>());
  use(sizeof(Fault));
  member<Degree>(&Fault::blames);
  member<std::string>(&Fault::rule);
  member<std::string>(&Fault::cure);
  use(sizeof(Rulebook));
  member<std::vector<Fault> >(&Rulebook::faults);
  member<void(Degree, Index, const std::string&, const std::string&), Rulebook>(&Rulebook::divides);
  member<void(), Rulebook>(&Rulebook::divides_or_repeats_kv_heads);
  member<void(), Rulebook>(&Rulebook::divides_mlp_widths);
  use(sizeof(Framework));
  member<std::string>(&Framework::name);
  member<std::vector<Degree> >(&Framework::grid);
  member<std::vector<Degree> >(&Framework::expert_grid);
  member<std::vector<std::string> >(&Framework::other_keys);
  member<bool>(&Framework::takes_any_model);
  member<void (*)(Rulebook&)>(&Framework::check);
  member<std::vector<Index> (*)(Index, Index)>(&Framework::split_layers);
  member<Mesh (*)(const Degrees&, const std::vector<Rank>&, Index)>(&Framework::stage_mesh);
  member<LayoutPtr (*)(const Dimensions&, const Degrees&, const Mesh&, const Weight&, LayoutPool&)>(
      &Framework::layout);
  member<std::string (*)(const Dimensions&, const Degrees&, const Weight&, Index)>(
      &Framework::buffer);
  function<const Framework&()>(&megatron);
  function<const Framework&()>(&torchtitan);
  function<const Framework&()>(&fsdp2);
  function<const Framework&()>(&vllm);
  function<std::string(Degree)>(&key_of);
  function<Index(const Degrees&, Degree)>(&value_of);
  function<std::vector<Index>(Index, Index)>(&even_layers);
  function<Mesh(Shape, const std::vector<Rank>&, Index)>(&consecutive_mesh);
}
}  // namespace restitch::model

#elif HEADER == 28
#include <restitch/model/model.hpp>
namespace restitch::model {
void names_28() {
  use(Architecture::unknown, Architecture::llama, Architecture::mistral, Architecture::mixtral,
      Architecture::qwen2, Architecture::qwen3, Architecture::qwen3_moe, Architecture::deepseek_v3);
  use(sizeof(Dimensions));
  member<Architecture>(&Dimensions::architecture);
  member<Index>(&Dimensions::layers);
  member<Index>(&Dimensions::hidden);
  member<Index>(&Dimensions::vocabulary);
  member<bool>(&Dimensions::tied);
  member<Index>(&Dimensions::heads);
  member<Index>(&Dimensions::kv_heads);
  member<Index>(&Dimensions::head_dim);
  member<bool>(&Dimensions::qkv_bias);
  member<bool>(&Dimensions::o_bias);
  member<bool>(&Dimensions::qk_norm);
  member<Index>(&Dimensions::q_rank);
  member<Index>(&Dimensions::kv_rank);
  member<Index>(&Dimensions::rope_dim);
  member<Index>(&Dimensions::value_dim);
  member<Index>(&Dimensions::dense_width);
  member<Index>(&Dimensions::experts);
  member<Index>(&Dimensions::expert_width);
  member<Index>(&Dimensions::shared_width);
  member<std::vector<bool> >(&Dimensions::sparse);
  member<bool>(&Dimensions::mlp_bias);
  member<bool>(&Dimensions::router_bias);
  member<DType>(&Dimensions::dtype);
  member<Index>(&Dimensions::block);
  member<bool() const, Dimensions>(&Dimensions::known);
  member<bool() const, Dimensions>(&Dimensions::latent);
  use(Role::unknown, Role::embedding, Role::head, Role::final_norm, Role::attention_norm,
      Role::mlp_norm, Role::q, Role::k, Role::v, Role::o, Role::q_norm, Role::k_norm, Role::q_whole,
      Role::q_down, Role::q_down_norm, Role::q_up, Role::kv_down, Role::kv_down_norm, Role::kv_up,
      Role::gate, Role::up, Role::down, Role::router);
  use(sizeof(Weight));
  member<std::string>(&Weight::name);
  member<Shape>(&Weight::shape);
  member<Role>(&Weight::role);
  member<bool>(&Weight::bias);
  member<int>(&Weight::layer);
  member<int>(&Weight::expert);
  member<bool>(&Weight::shared);
  member<std::optional<DType> >(&Weight::dtype);
  member<bool() const, Weight>(&Weight::routed);
  member<std::optional<int>() const, Weight>(&Weight::cut_dim);
  member<bool() const, Weight>(&Weight::is_projection);
  use(sizeof(Model));
  member<std::string>(&Model::name);
  member<Dimensions>(&Model::dimensions);
  member<std::vector<Weight> >(&Model::weights);
  member<Index() const, Model>(&Model::parameters);
  function<Node(const Node&, const std::filesystem::path&)>(&inline_model);
  function<Model(const Node&)>(&read_model);
  function<const std::vector<std::string>&()>(&config_keys);
  function<Dimensions(const Node&)>(&read_dimensions);
  function<std::vector<Weight>(const Dimensions&)>(&list_weights);
  function<std::vector<std::string>()>(&builtin_names);
  function<std::optional<Node>(std::string_view)>(&builtin_model);
  function<Node(const std::filesystem::path&)>(&read_config);
  function<Node(const std::filesystem::path&)>(&read_safetensors);
}
}  // namespace restitch::model

#elif HEADER == 29
#include <restitch/model/shrink.hpp>
namespace restitch {
void names_29() { function<void(Node&, double)>(&shrink_model); }
}  // namespace restitch

#elif HEADER == 30
#include <restitch/model/slice.hpp>
namespace restitch::model {
void names_30() {
  use(sizeof(Band));
  member<Range>(&Band::rows);
  member<Index>(&Band::at);
  member<Index>(&Band::step);
  use(sizeof(Slice));
  member<std::vector<Band> >(&Slice::bands);
  member<Range>(&Slice::columns);
  member<Index>(&Slice::buffer_rows);
  member<Range>(&Slice::padding_rows);
  member<Slice(Index, Index) const, Slice>(&Slice::stacked);
  member<Slice(Index, Index) const, Slice>(&Slice::fused);
  function<Slice(const Weight&, Range)>(&rows_slice);
  function<Slice(const Weight&, Index, Index)>(&parallel_slice);
  function<Slice(const Weight&, Index, Index)>(&gated_slice);
  function<Slice(const Weight&, Index, Index, Index)>(&vocabulary_slice);
  function<Index(const Dimensions&)>(&interleaved_rows);
  function<Slice(const Dimensions&, const Weight&, Range, bool)>(&interleaved_slice);
  use(sizeof(LayoutPool));
  member<LayoutPtr(const Weight&, const std::vector<Rank>&, Index,
                   const std::function<std::optional<Slice>(Index)>&),
         LayoutPool>(&LayoutPool::sliced);
  member<LayoutPtr(const Shape&, const Mesh&), LayoutPool>(&LayoutPool::on_mesh);
}
}  // namespace restitch::model

#elif HEADER == 31
#include <restitch/model/weight_sync.hpp>
namespace restitch {
void names_31() { function<Workload(Node&, const std::filesystem::path&, int)>(&read_weight_sync); }
}  // namespace restitch

#elif HEADER == 32
#include <restitch/planner/auto/chunks.hpp>
namespace restitch {
void names_32() {
  use(std::type_identity<Receivers>());
  use(sizeof(Chunk));
  member<Range>(&Chunk::range);
  member<std::span<const Stream> >(&Chunk::streams);
  member<const Receivers*>(&Chunk::receivers);
  member<int>(&Chunk::turn);
  use(sizeof(Chunks));
  member<std::vector<Chunk> >(&Chunks::all);
  member<std::deque<Receivers> >(&Chunks::receivers);
  member<Index>(&Chunks::bytes);
  function<Chunks(const Job&, Index)>(&cut_chunks);
  function<int(const Format&)>(&travelling_size);
}
}  // namespace restitch

#elif HEADER == 33
#include <restitch/planner/auto/hop_graph.hpp>
namespace restitch {
void names_33() { use(sizeof(HopGraph)); }
}  // namespace restitch

#elif HEADER == 34
#include <restitch/planner/auto/pipeline.hpp>
namespace restitch {
void names_34() {
  use(sizeof(Pace));
  member<double>(&Pace::rate);
  member<double>(&Pace::round_overhead);
  member<double>(&Pace::horizon);
  member<double>(&Pace::delivered_bytes);
  member<int>(&Pace::longest_ring);
  member<bool>(&Pace::passes_on);
  function<Pace(const Job&)>(&pace_of);
  function<Schedule(const Job&, const Pace&, const Tuning&)>(&plan_pipeline);
}
}  // namespace restitch

#elif HEADER == 35
#include <restitch/planner/auto/prices.hpp>
namespace restitch {
void names_35() {
  use(sizeof(LinkPrices));
  use(&construct<LinkPrices, const Job&, Index, const Tuning&>);
  member<void(double, double), LinkPrices>(&LinkPrices::set_horizon);
  member<void(Rank, Rank, Index), LinkPrices>(&LinkPrices::load);
  member<double(Rank, Direction) const, LinkPrices>(&LinkPrices::nvlink);
  member<double(Rank, Direction) const, LinkPrices>(&LinkPrices::nic);
  member<double(Rank, Rank) const, LinkPrices>(&LinkPrices::between);
  member<double() const, LinkPrices>(&LinkPrices::busiest_seconds);
}
}  // namespace restitch

#elif HEADER == 36
#include <restitch/planner/auto/rounds.hpp>
namespace restitch {
void names_36() {
  function<std::vector<std::vector<int> >(const Topology&, const Routes&, double, const Tuning&)>(
      &assign_rounds);
}
}  // namespace restitch

#elif HEADER == 37
#include <restitch/planner/auto/routes.hpp>
namespace restitch {
void names_37() {
  use(sizeof(Stop));
  use(Stop::Kind::source, Stop::Kind::inbox, Stop::Kind::relay, Stop::Kind::sum);
  member<Range>(&Stop::range);
  member<Rank>(&Stop::rank);
  member<Stop::Kind>(&Stop::kind);
  member<bool>(&Stop::adds_own_term);
  member<bool>(&Stop::completes);
  member<bool>(&Stop::delivers);
  use(sizeof(Hop));
  member<int>(&Hop::from);
  member<int>(&Hop::to);
  member<Index>(&Hop::bytes);
  use(sizeof(ChunkRoute));
  member<std::vector<Stop> >(&ChunkRoute::stops);
  member<std::vector<Hop> >(&ChunkRoute::hops);
  use(sizeof(Routes));
  member<std::vector<ChunkRoute> >(&Routes::chunks);
  member<double>(&Routes::busiest_seconds);
  function<Routes(const Job&, const Chunks&, const Tuning&, double)>(&route_chunks);
}
}  // namespace restitch

#elif HEADER == 38
#include <restitch/planner/auto/search.hpp>
namespace restitch {
void names_38() {
  function<Schedule(const Job&, const Timer&)>(&plan_auto);
  function<Schedule(const Job&, const Strategy&, Index)>(&plan_within_limits);
}
}  // namespace restitch

#elif HEADER == 39
#include <restitch/planner/auto/tree.hpp>
namespace restitch {
void names_39() {
  use(sizeof(TreeGrower));
  use(sizeof(TreeGrower::Vertex));
  member<Rank>(&TreeGrower::Vertex::rank);
  member<int>(&TreeGrower::Vertex::parent);
  member<int>(&TreeGrower::Vertex::depth);
  member<int>(&TreeGrower::Vertex::local_depth);
  member<bool>(&TreeGrower::Vertex::wanted);
  use(&construct<TreeGrower, const Job&, LinkPrices&, const Tuning&>);
  member<void(), TreeGrower>(&TreeGrower::allow_relays);
  member<const std::vector<TreeGrower::Vertex>&(std::span<const Rank>, const Receivers&, Index, int,
                                                bool),
         TreeGrower>(&TreeGrower::grow);
  member<Rank(const std::vector<Rank>&, int) const, TreeGrower>(&TreeGrower::cheapest_entry);
}
}  // namespace restitch

#elif HEADER == 40
#include <restitch/planner/auto/tuning.hpp>
namespace restitch {
void names_40() {
  use(Spread::ring, Spread::priced, Spread::tree);
  use(NicUse::all, NicUse::gateway, NicUse::split_gateways);
  use(sizeof(Tuning));
  member<Index>(&Tuning::chunk_bytes);
  member<int>(&Tuning::chunks_per_round);
  member<Spread>(&Tuning::spread);
  member<NicUse>(&Tuning::nic_use);
  member<int>(&Tuning::backlog_rounds);
  member<bool>(&Tuning::in_order);
  member<bool>(&Tuning::second_copies);
  member<int>(&Tuning::idle_rounds);
}
}  // namespace restitch

#elif HEADER == 41
#include <restitch/planner/baselines/baselines.hpp>
namespace restitch {
void names_41() {
  function<Schedule(const Job&, Index)>(&plan_etha);
  function<Schedule(const Job&, Index)>(&plan_direct);
  function<Schedule(const Job&, Index)>(&plan_gather_broadcast);
  function<Schedule(const Job&, Index)>(&plan_stripe_gather);
  function<Schedule(const Job&, Index)>(&plan_nccl_m2n);
  function<Schedule(const Job&, Index)>(&plan_dtensor);
  use(sizeof(DTensorStep));
  member<int>(&DTensorStep::mesh_dim);
  member<Placement>(&DTensorStep::from);
  member<Placement>(&DTensorStep::to);
  function<std::vector<DTensorStep>(std::vector<Placement>, const std::vector<Placement>&,
                                    const Shape&)>(&dtensor_steps);
}
}  // namespace restitch

#elif HEADER == 42
#include <restitch/planner/baselines/groups.hpp>
namespace restitch {
void names_42() {
  function<std::vector<std::vector<Rank> >(const Cluster&, std::span<const Rank>)>(&by_domain);
  function<std::vector<Rank>(const Cluster&, Rank, std::span<const Rank>, int)>(&ring_from);
  use(sizeof(Ready));
  member<int>(&Ready::round);
  member<Slot>(&Ready::slot);
  function<Ready(Builder&, std::span<const Slot>, std::vector<Ready>, Range)>(&add_up);
  use(reduce_rounds);
  use(all_reduce_rounds);
  function<void(Builder&, const Cluster&, int, std::span<const Slot>, Slot, Range)>(&reduce_into);
  function<std::vector<Slot>(Builder&, const Cluster&, int, std::span<const Slot>, Range)>(
      &all_reduce);
  function<Ready(Builder&, const Job&, int, const Stream&, int, Range)>(&finished_at);
}
}  // namespace restitch

#elif HEADER == 43
#include <restitch/planner/baselines/parcels.hpp>
namespace restitch {
void names_43() {
  function<std::vector<Range>(const Format&, Range, Index)>(&cut_range);
  function<void(double, Index)>(&refuse_if_above);
  use(sizeof(Parcel));
  member<const Stream*>(&Parcel::stream);
  member<Range>(&Parcel::range);
  member<int>(&Parcel::index);
  function<std::vector<Parcel>(const Job&, Index, const std::function<Index(const Stream&)>&)>(
      &interleaved_parcels);
  use(sizeof(RoundPacker));
  use(&construct<RoundPacker, const Job&>);
  member<int(Rank, std::span<const Rank>, Index, int), RoundPacker>(&RoundPacker::place);
  use(sizeof(LeastLoaded));
  use(&construct<LeastLoaded, const Job&>);
  member<int(const Stream&, int, Rank, Index), LeastLoaded>(&LeastLoaded::choose);
}
}  // namespace restitch

#elif HEADER == 44
#include <restitch/planner/strategy.hpp>
namespace restitch {
void names_44() {
  use(std::type_identity<Timer>());
  function<double(const Job&, const Schedule&)>(&estimate_seconds);
  use(sizeof(Strategy));
  member<std::string>(&Strategy::name);
  member<Schedule (*)(const Job&, Index)>(&Strategy::plan);
  member<bool>(&Strategy::predicts_only);
  function<const std::vector<Strategy>&(const Workload&)>(&fixed_strategies);
  function<std::vector<std::string>(const Workload&)>(&strategy_names);
  function<Plan(JobPtr, std::string_view, const Timer&)>(&make_plan);
}
}  // namespace restitch

#elif HEADER == 45
#include <restitch/report/expectations.hpp>
namespace restitch {
void names_45() {
  function<std::vector<std::string>(const Scenario&, const Report&)>(&unmet_expectations);
}
}  // namespace restitch

#elif HEADER == 46
#include <restitch/report/report.hpp>
namespace restitch {
void names_46() {
  use(std::type_identity<Json>());
  use(sizeof(Report));
  member<std::string>(&Report::scenario);
  member<std::string>(&Report::strategy);
  member<std::string>(&Report::method);
  member<std::string>(&Report::origin);
  member<double>(&Report::time_s);
  member<double>(&Report::floor_s);
  member<std::string>(&Report::floor_cause);
  member<Index>(&Report::needed_bytes);
  member<Index>(&Report::network_bytes);
  member<Index>(&Report::nvlink_bytes);
  member<Index>(&Report::peak_extra_bytes);
  member<Rank>(&Report::peak_extra_rank);
  member<Index>(&Report::peak_total_bytes);
  member<Rank>(&Report::peak_total_rank);
  member<Index>(&Report::gpu_memory_bytes);
  member<Index>(&Report::operations);
  member<std::string>(&Report::bottleneck);
  member<std::optional<LinkId> >(&Report::busiest_link);
  member<std::vector<std::pair<std::string, double> > >(&Report::critical_path_s);
  member<std::vector<std::string> >(&Report::notes);
  member<std::vector<std::string> >(&Report::assumptions);
  member<std::vector<std::string> >(&Report::unmet_expectations);
  member<std::optional<ModelSummary> >(&Report::model);
  member<std::optional<double> >(&Report::algorithm_bandwidth);
  member<std::optional<double> >(&Report::bus_bandwidth);
  function<Report(const Plan&, const Trace&)>(&make_report);
  use(sizeof(Comparison));
  member<std::string>(&Comparison::strategy);
  member<std::optional<Report> >(&Comparison::report);
  member<std::string>(&Comparison::skipped);
  function<Json(const Report&)>(&to_json);
  function<Json(const Comparison&)>(&to_json);
  function<std::string(const Report&)>(&to_text);
  function<std::string(const std::vector<Comparison>&)>(&to_text);
}
}  // namespace restitch

#elif HEADER == 47
#include <restitch/scenario/examples.hpp>
namespace restitch {
void names_47() {
  use(sizeof(Example));
  member<std::string_view>(&Example::name);
  member<std::string_view>(&Example::text);
  function<std::span<const Example>()>(&examples);
}
}  // namespace restitch

#elif HEADER == 48
#include <restitch/scenario/node.hpp>
namespace restitch {
void names_48() {
  use(sizeof(Node));
  use(Node::Kind::null, Node::Kind::scalar, Node::Kind::list, Node::Kind::map);
  member<Node::Kind>(&Node::kind);
  member<std::string>(&Node::scalar);
  member<std::vector<Node> >(&Node::children);
  member<std::string>(&Node::key);
  member<std::string>(&Node::path);
  member<std::shared_ptr<const std::string> >(&Node::file);
  member<int>(&Node::line);
  member<void(std::string_view) const, Node>(&Node::fail);
  member<void(const std::vector<std::string>&) const, Node>(&Node::allow_keys);
  member<const Node*(std::string_view) const, Node>(&Node::find);
  member<const Node&(std::string_view) const, Node>(&Node::at);
  member<std::span<const Node>() const, Node>(&Node::items);
  member<const std::string&() const, Node>(&Node::text);
  member<int(const std::vector<std::string>&) const, Node>(&Node::choice);
  member<bool() const, Node>(&Node::boolean);
  member<std::int64_t(std::int64_t, std::int64_t) const, Node>(&Node::integer);
  member<double() const, Node>(&Node::number);
  member<std::int64_t() const, Node>(&Node::bytes);
  member<double() const, Node>(&Node::rate);
  member<double() const, Node>(&Node::seconds);
  member<void(std::string_view, Node), Node>(&Node::set);
  member<void(std::string_view), Node>(&Node::erase);
  function<Node(std::string)>(&scalar_node);
  function<Node(std::string_view, std::string_view)>(&parse_document);
  function<Node(const std::filesystem::path&)>(&load_document);
  function<void(Node&, std::string_view)>(&apply_setting);
  function<std::string(const Node&)>(&to_json_text);
  function<std::string(const Node&)>(&to_yaml_text);
}
}  // namespace restitch

#elif HEADER == 49
#include <restitch/scenario/scenario.hpp>
namespace restitch {
void names_49() {
  use(sizeof(Options));
  member<std::string>(&Options::strategy);
  member<std::optional<Index> >(&Options::extra_memory);
  member<Index>(&Options::bucket);
  member<bool>(&Options::broadcast_all_nics);
  use(sizeof(Expectation));
  member<std::string>(&Expectation::key);
  member<std::optional<double> >(&Expectation::min);
  member<std::optional<double> >(&Expectation::max);
  use(sizeof(Scenario));
  member<std::string>(&Scenario::name);
  member<Cluster>(&Scenario::cluster);
  member<Workload>(&Scenario::workload);
  member<Options>(&Scenario::options);
  member<std::vector<Expectation> >(&Scenario::expectations);
  member<Node>(&Scenario::document);
  function<Scenario(Node, const std::filesystem::path&)>(&read_scenario);
  function<Scenario(const std::filesystem::path&, const std::vector<std::string>&)>(&load_scenario);
}
}  // namespace restitch

#elif HEADER == 50
#include <restitch/scenario/sections.hpp>
namespace restitch {
void names_50() {
  function<Cluster(const Node&, const std::filesystem::path&)>(&read_cluster);
  function<Node(const Cluster&)>(&write_cluster);
  function<Workload(const Node&, int)>(&read_redistribute);
  function<void(const Node&)>(&check_version);
  function<std::vector<Rank>(const Node&, int)>(&read_ranks);
  function<Shape(const Node&, Index)>(&read_shape);
  function<std::vector<Placement>(const Node&)>(&read_placements);
  function<DType(const Node&)>(&read_dtype);
}
}  // namespace restitch

#elif HEADER == 51
#include <restitch/scenario/sweep.hpp>
namespace restitch {
void names_51() {
  use(sizeof(Sweep));
  use(&construct<Sweep, Node>);
  member<bool() const, Sweep>(&Sweep::has_axes);
  member<std::int64_t() const, Sweep>(&Sweep::size);
  member<Node(std::int64_t) const, Sweep>(&Sweep::values);
  member<Node(std::int64_t) const, Sweep>(&Sweep::document);
}
}  // namespace restitch

#elif HEADER == 52
#include <restitch/schedule/assemble.hpp>
namespace restitch {
void names_52() {
  function<Schedule(std::vector<Builder::Draft>, const std::vector<Builder::SlotInfo>&, int, int)>(
      &assemble);
}
}  // namespace restitch

#elif HEADER == 53
#include <restitch/schedule/builder.hpp>
namespace restitch {
void names_53() {
  use(Slot{});
  use(sizeof(Builder));
  use(&construct<Builder, const Job&, Index>);
  member<Slot(Rank, Range), Builder>(&Builder::source);
  member<Slot(Rank, Range), Builder>(&Builder::inbox);
  member<Slot(Rank, Range), Builder>(&Builder::relay);
  member<Slot(Rank, Range), Builder>(&Builder::partial);
  member<void(int, Slot, Slot, Range), Builder>(&Builder::send);
  member<void(int, Slot, std::span<const Slot>, Range), Builder>(&Builder::broadcast);
  member<void(int, Slot, Slot, Range), Builder>(&Builder::reduce);
  member<Slot(int, Slot, bool), Builder>(&Builder::complete);
  member<void(int, Rank, Rank), Builder>(&Builder::signal);
  member<Rank(Slot) const, Builder>(&Builder::rank_of);
  member<Schedule(std::string, int)&&, Builder>(&Builder::finish);
  use(sizeof(Builder::SlotInfo));
  member<Place>(&Builder::SlotInfo::place);
  member<Range>(&Builder::SlotInfo::range);
  member<bool>(&Builder::SlotInfo::deliver);
  member<int>(&Builder::SlotInfo::last_write);
  member<int>(&Builder::SlotInfo::packed);
  use(sizeof(Builder::Draft));
  member<Operation>(&Builder::Draft::operation);
  member<int>(&Builder::Draft::from);
  member<std::vector<int> >(&Builder::Draft::to);
}
}  // namespace restitch

#elif HEADER == 54
#include <restitch/schedule/plan.hpp>
namespace restitch {
void names_54() {
  use(sizeof(Plan));
  member<JobPtr>(&Plan::job);
  member<std::string>(&Plan::strategy);
  member<Schedule>(&Plan::schedule);
  function<std::vector<Index>(const Job&, const Schedule&)>(&extra_bytes);
  function<void(const Topology&, const Operation&, std::vector<LinkId>&)>(&append_links);
  function<std::vector<Index>(const Topology&, const Schedule&)>(&link_bytes);
}
}  // namespace restitch

#elif HEADER == 55
#include <restitch/schedule/schedule.hpp>
namespace restitch {
void names_55() {
  use(Lane::pack, Lane::network, Lane::nvlink, Lane::local);
  use(lane_count);
  function<bool(Lane)>(&is_communication);
  use(Space::source, Space::target, Space::scratch);
  use(sizeof(Place));
  member<Rank>(&Place::rank);
  member<Space>(&Place::space);
  member<DType>(&Place::dtype);
  member<Index>(&Place::offset);
  use(OpKind::transfer, OpKind::broadcast, OpKind::signal, OpKind::copy, OpKind::reduce,
      OpKind::divide, OpKind::zero_fill, OpKind::quantize, OpKind::library);
  use(sizeof(Operation));
  member<OpKind>(&Operation::kind);
  member<Lane>(&Operation::lane);
  member<int>(&Operation::round);
  member<Range>(&Operation::range);
  member<Place>(&Operation::from);
  member<std::vector<Place> >(&Operation::to);
  member<Index() const, Operation>(&Operation::bytes);
  use(sizeof(Wait));
  member<Rank>(&Wait::rank);
  member<int>(&Wait::round);
  member<Lane>(&Wait::lane);
  member<Lane>(&Wait::on_lane);
  member<int>(&Wait::on_round);
  use(sizeof(LibraryCall));
  member<std::string>(&LibraryCall::algorithm);
  member<double>(&LibraryCall::seconds);
  member<Index>(&LibraryCall::network_bytes);
  member<Index>(&LibraryCall::nvlink_bytes);
  use(sizeof(Schedule));
  member<std::vector<Operation> >(&Schedule::operations);
  member<std::vector<Wait> >(&Schedule::waits);
  member<std::optional<LibraryCall> >(&Schedule::library);
  member<std::string>(&Schedule::method);
  function<std::vector<Index>(const Schedule&, int)>(&scratch_bytes);
  function<std::string_view(Lane)>(&name_of);
  function<std::string_view(Space)>(&name_of);
  function<std::string_view(OpKind)>(&name_of);
  function<std::string(const Operation&)>(&to_string);
}
}  // namespace restitch

#elif HEADER == 56
#include <restitch/schedule/steps.hpp>
namespace restitch {
void names_56() {
  use(no_step);
  use(sizeof(Step));
  member<Rank>(&Step::rank);
  member<Lane>(&Step::lane);
  member<int>(&Step::round);
  member<std::array<int, lane_count> >(&Step::after);
  use(sizeof(Steps));
  use(&construct<Steps, const Schedule&, int>);
  member<const std::vector<Step>&() const, Steps>(&Steps::all);
  member<std::span<const int>(int) const, Steps>(&Steps::operations);
  member<std::span<const int>(int) const, Steps>(&Steps::of_operation);
}
}  // namespace restitch

#elif HEADER == 57
#include <restitch/stamps/replicas.hpp>
namespace restitch {
void names_57() {
  use(sizeof(Replicas));
  use(&construct<Replicas, const Tensor&>);
  member<const std::vector<Rank>&(Side) const, Replicas>(&Replicas::ranks);
  member<std::vector<Holder>(int) const, Replicas>(&Replicas::holders);
  member<int(Rank) const, Replicas>(&Replicas::of_source);
  member<int(Rank) const, Replicas>(&Replicas::of_target);
  function<std::vector<Rank>(const std::vector<Holder>&, int)>(&reduce_group);
}
}  // namespace restitch

#elif HEADER == 58
#include <restitch/stamps/stamp_map.hpp>
namespace restitch {
void names_58() {
  use(std::type_identity<Coordinates>());
  use(sizeof(LocalCell));
  member<Rank>(&LocalCell::rank);
  member<Coordinates>(&LocalCell::at);
  use(sizeof(CellBlock));
  member<Rank>(&CellBlock::rank);
  member<std::vector<std::vector<Index> > >(&CellBlock::indices);
  member<Shape() const, CellBlock>(&CellBlock::shape);
  member<Coordinates(const Coordinates&) const, CellBlock>(&CellBlock::global);
  use(sizeof(Route));
  member<LocalCell>(&Route::from);
  member<std::vector<LocalCell> >(&Route::to);
  member<Index>(&Route::cell);
  use(sizeof(StampMap));
  member<std::vector<std::vector<Index> > >(&StampMap::cuts);
  member<Shape>(&StampMap::grid);
  member<bool>(&StampMap::uniform);
  member<Shape>(&StampMap::source_slicers);
  member<Shape>(&StampMap::target_slicers);
  member<Index>(&StampMap::base);
  member<std::vector<CellBlock> >(&StampMap::sources);
  member<std::vector<std::vector<int> > >(&StampMap::views);
  member<std::vector<int> >(&StampMap::view_of_source);
  member<std::vector<CellBlock> >(&StampMap::targets);
  member<std::vector<int> >(&StampMap::sender_of_target);
  member<std::vector<int> >(&StampMap::view_of_target);
  member<std::vector<Route> >(&StampMap::routes);
  member<Index() const, StampMap>(&StampMap::cells);
  member<Box(Index, const Shape&) const, StampMap>(&StampMap::box);
  member<LocalCell(int, Index) const, StampMap>(&StampMap::origin);
  member<std::string(const LocalCell&) const, StampMap>(&StampMap::stamp);
  function<StampMap(const Tensor&)>(&make_stamp_map);
}
}  // namespace restitch

#elif HEADER == 59
#include <restitch/tensor/dtype.hpp>
namespace restitch {
void names_59() {
  use(DType::float64, DType::float32, DType::float16, DType::bfloat16, DType::float8_e4m3fn,
      DType::float8_e5m2, DType::int64, DType::int32, DType::int16, DType::int8, DType::uint8,
      DType::boolean);
  use(ReduceOp::sum, ReduceOp::avg, ReduceOp::max, ReduceOp::min, ReduceOp::prod);
  function<int(DType)>(&size_of);
  function<bool(DType)>(&is_floating);
  function<DType(DType, DType)>(&wire_dtype);
  function<std::string_view(DType)>(&name_of);
  function<std::string_view(ReduceOp)>(&name_of);
  function<DType(std::string_view)>(&parse_dtype);
  function<ReduceOp(std::string_view)>(&parse_reduce_op);
}
}  // namespace restitch

#elif HEADER == 60
#include <restitch/tensor/geometry.hpp>
namespace restitch {
void names_60() {
  use(std::type_identity<Index>());
  use(std::type_identity<Rank>());
  use(std::type_identity<Shape>());
  use(sizeof(Range));
  member<Index>(&Range::begin);
  member<Index>(&Range::end);
  member<Index() const, Range>(&Range::size);
  member<bool() const, Range>(&Range::empty);
  member<bool(Range) const, Range>(&Range::contains);
  function<Range(Range, Range)>(&intersect);
  function<Index(Index, Index)>(&ceil_div);
  function<Range(Range, Index, Index)>(&even_part);
  function<Range(Range, Index, Index)>(&torch_chunk);
  use(std::type_identity<Box>());
  function<Box(const Shape&)>(&whole_box);
  function<Shape(const Box&)>(&extents);
  function<Index(const Box&)>(&volume);
  function<Index(const Shape&)>(&volume);
  function<Box(const Box&, const Box&)>(&intersect);
  function<bool(const Box&, const Box&)>(&contains);
  function<std::vector<Index>(const Shape&)>(&row_major_strides);
  function<std::vector<Index>(Index, const Shape&)>(&unravel);
  function<std::vector<Box>(const Box&, Range)>(&slice_row_major);
  function<std::string(const Box&)>(&to_string);
}
}  // namespace restitch

#elif HEADER == 61
#include <restitch/tensor/layout.hpp>
namespace restitch {
void names_61() {
  use(sizeof(Tile));
  member<Box>(&Tile::box);
  member<Index>(&Tile::offset);
  member<std::vector<Index> >(&Tile::strides);
  member<Tile(const Box&) const, Tile>(&Tile::narrow);
  use(sizeof(Shard));
  member<std::vector<Rank> >(&Shard::ranks);
  member<std::vector<Tile> >(&Shard::tiles);
  member<Index>(&Shard::buffer_elements);
  member<std::string>(&Shard::buffer_suffix);
  member<std::vector<Range> >(&Shard::padding);
  member<int>(&Shard::contributor);
  use(sizeof(Reduction));
  member<ReduceOp>(&Reduction::op);
  member<int>(&Reduction::contributors);
  member<int>(&Reduction::divisor);
  use(sizeof(Layout));
  use(sizeof(Layout::TileRef));
  member<int>(&Layout::TileRef::shard);
  member<int>(&Layout::TileRef::tile);
  use(sizeof(Layout::Cell));
  member<Box>(&Layout::Cell::box);
  member<std::vector<Layout::TileRef> >(&Layout::Cell::tiles);
  use(&construct<Layout, Shape, std::vector<Shard>, Reduction, std::optional<Mesh> >);
  member<const Shape&() const, Layout>(&Layout::shape);
  member<const std::vector<Shard>&() const, Layout>(&Layout::shards);
  member<const std::vector<Layout::Cell>&() const, Layout>(&Layout::cells);
  member<const Reduction&() const, Layout>(&Layout::reduction);
  member<const std::optional<Mesh>&() const, Layout>(&Layout::mesh);
  member<std::vector<Rank>() const, Layout>(&Layout::ranks);
  member<const Shard*(Rank) const, Layout>(&Layout::shard_of);
  member<const Tile*(int, Rank) const, Layout>(&Layout::tile_of);
  use(std::type_identity<LayoutPtr>());
  function<LayoutPtr(const Shape&, Mesh)>(&mesh_layout);
  function<std::vector<std::vector<Range> >(const Shape&, const Mesh&, Index)>(&mesh_runs);
}
}  // namespace restitch

#elif HEADER == 62
#include <restitch/tensor/placement.hpp>
namespace restitch {
void names_62() {
  use(sizeof(Placement));
  use(Placement::Kind::replicate, Placement::Kind::shard, Placement::Kind::partial);
  member<Placement::Kind>(&Placement::kind);
  member<int>(&Placement::dim);
  member<Index>(&Placement::split_factor);
  member<ReduceOp>(&Placement::op);
  function<Placement(int, Index)>(&Placement::shard);
  function<Placement(ReduceOp)>(&Placement::partial);
  function<std::vector<Placement>(std::string_view)>(&parse_placements);
  function<std::string(const Placement&)>(&to_string);
  use(sizeof(Mesh));
  member<Shape>(&Mesh::shape);
  member<std::vector<Rank> >(&Mesh::ranks);
  member<std::vector<Placement> >(&Mesh::placements);
}
}  // namespace restitch

#elif HEADER == 63
#include <restitch/tensor/workload.hpp>
namespace restitch {
void names_63() {
  use(Side::source, Side::target);
  use(sizeof(Holding));
  member<LayoutPtr>(&Holding::layout);
  member<DType>(&Holding::dtype);
  member<std::string>(&Holding::buffer_prefix);
  use(sizeof(Tensor));
  member<std::string>(&Tensor::name);
  member<Index>(&Tensor::count);
  member<Holding>(&Tensor::source);
  member<Holding>(&Tensor::target);
  member<int>(&Tensor::stage);
  member<const Shape&() const, Tensor>(&Tensor::shape);
  member<const Holding&(Side) const, Tensor>(&Tensor::on);
  use(sizeof(Quantization));
  member<int>(&Quantization::tensor);
  member<Side>(&Quantization::side);
  member<DType>(&Quantization::stored);
  member<Index>(&Quantization::block);
  member<Holding>(&Quantization::scales);
  use(CollectiveOp::all_reduce, CollectiveOp::reduce_scatter, CollectiveOp::all_gather,
      CollectiveOp::all_to_all, CollectiveOp::all_to_all_v, CollectiveOp::broadcast,
      CollectiveOp::reduce, CollectiveOp::gather, CollectiveOp::scatter, CollectiveOp::send_recv,
      CollectiveOp::barrier);
  use(sizeof(Collective));
  member<CollectiveOp>(&Collective::op);
  member<std::vector<Rank> >(&Collective::ranks);
  member<Index>(&Collective::bytes);
  member<DType>(&Collective::dtype);
  member<ReduceOp>(&Collective::reduce);
  member<Rank>(&Collective::root);
  member<std::vector<std::vector<Index> > >(&Collective::counts);
  use(sizeof(ModelSummary));
  member<std::string>(&ModelSummary::name);
  member<Index>(&ModelSummary::parameters);
  member<Index>(&ModelSummary::tensors);
  use(sizeof(Workload));
  member<std::vector<Tensor> >(&Workload::tensors);
  member<std::vector<Quantization> >(&Workload::quantizations);
  member<std::vector<Rank> >(&Workload::ranks);
  member<std::optional<Collective> >(&Workload::collective);
  member<std::optional<ModelSummary> >(&Workload::model);
  member<int(std::string_view) const, Workload>(&Workload::find_tensor);
}
}  // namespace restitch

#elif HEADER == 64
#include <restitch/trace/costs.hpp>
namespace restitch {
void names_64() {
  use(sizeof(Batch));
  member<int>(&Batch::first);
  member<int>(&Batch::last);
  function<Batch(const Schedule&, int)>(&batch_of);
  use(sizeof(Cost));
  member<double>(&Cost::host);
  member<double>(&Cost::latency);
  member<double>(&Cost::memory);
  member<Index>(&Cost::bytes);
  member<double>(&Cost::max_rate);
  member<double() const, Cost>(&Cost::delay);
  function<Cost(const Job&, const Schedule&, const Steps&, Batch)>(&cost_of);
  function<double(const Job&, Rank)>(&start_seconds);
}
}  // namespace restitch

#elif HEADER == 65
#include <restitch/trace/saved.hpp>
namespace restitch {
void names_65() {
  use(sizeof(Saved));
  member<Plan>(&Saved::plan);
  member<std::optional<Trace> >(&Saved::trace);
  use(std::type_identity<ExtraMembers>());
  function<void(std::ostream&, const Plan&, const Trace*, const ExtraMembers&)>(&write_saved);
  function<bool(std::string_view)>(&is_saved);
  function<Saved(std::string_view, std::string_view, const std::vector<std::string>&)>(
      &parse_saved);
  function<Saved(const std::filesystem::path&, const std::vector<std::string>&)>(&load_saved);
}
}  // namespace restitch

#elif HEADER == 66
#include <restitch/trace/trace.hpp>
namespace restitch {
void names_66() {
  use(no_operation);
  use(sizeof(Span));
  member<double>(&Span::start);
  member<double>(&Span::end);
  member<int>(&Span::cause);
  use(sizeof(Trace));
  member<std::string>(&Trace::origin);
  member<double>(&Trace::seconds);
  member<std::vector<Span> >(&Trace::spans);
  function<std::vector<int>(const Trace&)>(&critical_path);
}
}  // namespace restitch

#elif HEADER == 67
#include <restitch/verify/checks.hpp>
namespace restitch {
void names_67() {
  use(std::type_identity<Diagnostics>());
  use(enough_diagnostics);
  function<void(const Job&, Diagnostics&)>(&check_demand);
  function<void(const Job&, const Schedule&, Diagnostics&)>(&check_operations);
  function<void(const Job&, const Schedule&, const Steps&, Diagnostics&)>(&check_values);
  function<void(const Job&, const Schedule&, const Steps&, Diagnostics&)>(&check_barrier);
  function<std::string(const Schedule&, int)>(&name_operation);
}
}  // namespace restitch

#elif HEADER == 68
#include <restitch/verify/memory.hpp>
namespace restitch {
void names_68() {
  use(std::type_identity<LaneSteps>());
  use(no_steps);
  use(sizeof(SymbolicValue));
  use(SymbolicValue::all_terms);
  member<int>(&SymbolicValue::terms);
  member<bool>(&SymbolicValue::divided);
  use(sizeof(Segment));
  member<Index>(&Segment::end);
  member<Index>(&Segment::origin);
  member<DType>(&Segment::dtype);
  member<SymbolicValue>(&Segment::value);
  member<int>(&Segment::writer);
  member<LaneSteps>(&Segment::readers);
  use(sizeof(SymbolicMemory));
  use(std::type_identity<SymbolicMemory::Map>());
  member<std::pair<SymbolicMemory::Map::iterator, SymbolicMemory::Map::iterator>(Range),
         SymbolicMemory>(&SymbolicMemory::isolate);
  member<SymbolicMemory::Map>(&SymbolicMemory::segments);
}
}  // namespace restitch

#elif HEADER == 69
#include <restitch/verify/verify.hpp>
namespace restitch {
void names_69() {
  function<std::vector<std::string>(const Job&, const Schedule&)>(&verify);
  function<void(const Plan&)>(&require_valid);
}
}  // namespace restitch
#endif
