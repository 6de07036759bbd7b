// DTensor.redistribute on one mesh: a tensor at a time, one collective along one mesh dim per step.
// A piece lies at one coordinate of every sharded mesh dim and at all of the others, so a step only
// has to move it along its own dim.

#include <map>
#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/planner/baselines/baselines.hpp"
#include "restitch/planner/groups.hpp"

namespace restitch {
namespace {

/// The mesh dims before `end` that shard tensor dim `dim`.
std::vector<int> outer_sharding(const std::vector<Placement>& placements, int end, int dim) {
  std::vector<int> dims;
  for (int m = 0; m < end; ++m) {
    if (placements[m] == Placement::shard(dim)) dims.push_back(m);
  }
  return dims;
}

const Mesh& checked_mesh(const Tensor& tensor, Side side) {
  const std::optional<Mesh>& source = tensor.source.layout->mesh();
  const std::optional<Mesh>& target = tensor.target.layout->mesh();
  if (!source || !target || source->shape != target->shape || source->ranks != target->ranks) {
    throw NotApplicable("DTensor.redistribute needs source and target on the same mesh");
  }
  const Mesh& mesh = side == Side::source ? *source : *target;
  if (std::ranges::any_of(mesh.placements, [](const Placement& p) { return p.split_factor > 1; })) {
    throw NotApplicable("PyTorch plans strided shards by a search that this model does not follow");
  }
  return mesh;
}

/// One part of one piece on its way through the steps.
class PieceMover {
 public:
  PieceMover(Builder& builder, const Job& job, const Mesh& mesh, const Stream& stream, Range range)
      : builder_(builder),
        job_(job),
        mesh_(mesh),
        strides_(row_major_strides(mesh.shape)),
        range_(range),
        terms_left_(job.demand.format(stream).reduction.contributors) {
    for (Index position = 0; position < std::ssize(mesh.ranks); ++position) {
      const Rank rank = mesh.ranks[position];
      if (job.demand.holder(stream, rank) != nullptr) held_[position] = builder.source(rank, range);
      if (job.demand.needs(stream, rank)) destination_ = position;
    }
  }

  void apply(const DTensorStep& step, int round) {
    const Index stride = strides_[step.mesh_dim];
    const Index size = mesh_.shape[step.mesh_dim];
    if (size == 1) return;
    if (step.from.kind == Placement::Kind::partial) terms_left_ /= size;
    std::map<Index, std::vector<Slot>> groups;  // by the position of their first member
    for (const auto& [position, slot] : held_)
      groups[position - position / stride % size * stride].push_back(slot);
    held_.clear();
    for (const auto& [first, slots] : groups) {
      std::vector<Index> members;
      for (Index i = 0; i < size; ++i) {
        if (step.to.kind != Placement::Kind::shard || i == destination_ / stride % size)
          members.push_back(first + i * stride);
      }
      if (step.from.kind == Placement::Kind::partial) {
        reduce(slots, members, round);
      } else if (step.from.kind == Placement::Kind::shard) {
        spread(slots.front(), members, round);
      } else {
        held_[members.front()] = slots[(members.front() - first) / stride];
      }
    }
  }

 private:
  void reduce(const std::vector<Slot>& terms, const std::vector<Index>& members, int round) {
    std::vector<Slot> sums;
    if (members.size() == 1) {
      sums = {builder_.partial(mesh_.ranks[members[0]], range_)};
      reduce_into(builder_, job_.topology, round, terms, sums[0], range_);
    } else {
      sums = all_reduce(builder_, job_.topology, round, terms, range_);
    }
    const int last = round + (members.size() == 1 ? reduce_rounds : all_reduce_rounds) - 1;
    for (std::size_t i = 0; i < members.size(); ++i)
      held_[members[i]] = terms_left_ == 1 ? builder_.complete(last, sums[i]) : sums[i];
  }

  void spread(Slot from, const std::vector<Index>& members, int round) {
    const Rank root = builder_.rank_of(from);
    std::map<Rank, Slot> slots;
    std::vector<Rank> ranks;
    for (const Index position : members) {
      const Rank rank = ranks.emplace_back(mesh_.ranks[position]);
      slots[rank] = held_[position] = rank == root       ? from
                                      : terms_left_ == 1 ? builder_.inbox(rank, range_)
                                                         : builder_.partial(rank, range_);
    }
    const auto channel = std::ranges::count_if(
        ranks, [&](Rank rank) { return rank < root && job_.topology.same_domain(rank, root); });
    std::vector<Slot> chain;
    for (const Rank rank : ring_from(job_.topology, root, ranks, static_cast<int>(channel)))
      chain.push_back(slots[rank]);
    if (members.size() == 1 && chain.size() == 1)
      return builder_.send(round, from, chain[0], range_);
    builder_.broadcast(round, from, chain, range_);
  }

  Builder& builder_;
  const Job& job_;
  const Mesh& mesh_;
  std::vector<Index> strides_;
  Range range_;
  Index terms_left_;
  Index destination_ = 0;       // the mesh position of a needer
  std::map<Index, Slot> held_;  // by mesh position
};

int rounds_of(const DTensorStep& step) {
  if (step.from.kind == Placement::Kind::partial)
    return step.to.kind == Placement::Kind::shard ? reduce_rounds : all_reduce_rounds;
  return step.from.kind == Placement::Kind::shard ? 1 : 0;
}

}  // namespace

std::vector<DTensorStep> dtensor_steps(std::vector<Placement> source,
                                       const std::vector<Placement>& target, const Shape& mesh) {
  std::vector<DTensorStep> steps;
  const auto change = [&](int m, Placement to) {
    if (source[m] != to) steps.push_back({m, std::exchange(source[m], to), to});
  };
  const auto dims = static_cast<int>(mesh.size());
  // Inner dims first, replicating wherever the outer dims do not yet shard as the target's do.
  const bool sharded = std::ranges::any_of(
      source, [](const Placement& p) { return p.kind == Placement::Kind::shard; });
  for (int m = dims - 1; m >= 0 && sharded; --m) {
    const int dim = target[m].dim;
    const bool nested_otherwise = target[m].kind == Placement::Kind::shard &&
                                  outer_sharding(source, m, dim) != outer_sharding(target, m, dim);
    change(m, nested_otherwise ? Placement{} : target[m]);
  }
  for (int m = 0; m < dims; ++m) change(m, target[m]);
  return steps;
}

Schedule plan_dtensor(const Job& job, Index max_operations) {
  const Demand& demand = job.demand;
  struct FamilyPlan {
    const Mesh* mesh;
    std::vector<DTensorStep> steps;
    int first_round;
    int rounds;  // of one batch
    Index batches;
  };
  std::vector<FamilyPlan> plans;
  int rounds = 0;
  for (const Family& family : demand.families) {
    const Tensor& tensor = job.workload().tensors[family.tensors.front()];
    const Mesh& mesh = checked_mesh(tensor, Side::source);
    FamilyPlan plan{
        &mesh,
        dtensor_steps(mesh.placements, checked_mesh(tensor, Side::target).placements, mesh.shape),
        rounds, 0,
        std::clamp<Index>(
            ceil_div(volume(tensor.shape()) * family.copies() * size_of(tensor.source.dtype),
                     job.options().bucket),
            1, family.copies())};
    for (const DTensorStep& step : plan.steps) plan.rounds += rounds_of(step);
    rounds += static_cast<int>(plan.rounds * plan.batches);
    plans.push_back(std::move(plan));
  }

  Builder builder(job, max_operations);
  for (const Piece& piece : demand.pieces) {
    const FamilyPlan& plan = plans[piece.family];
    const Index copies = demand.families[piece.family].copies();
    const Index elements = volume(piece.box);
    for (Index batch = 0; batch < plan.batches; ++batch) {
      const Range part = even_part({0, copies}, plan.batches, batch);
      const Range range{piece.range.begin + part.begin * elements,
                        piece.range.begin + part.end * elements};
      PieceMover mover(builder, job, *plan.mesh, demand.streams_in(range).front(), range);
      auto round = static_cast<int>(plan.first_round + batch * plan.rounds);
      for (const DTensorStep& step : plan.steps)
        mover.apply(step, std::exchange(round, round + rounds_of(step)));
    }
  }
  return with_nccl_chains(
      std::move(builder).finish("DTensor.redistribute's steps, one collective each"));
}

}  // namespace restitch
