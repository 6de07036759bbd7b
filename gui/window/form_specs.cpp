#include "gui/window/form_specs.hpp"

#include "gui/model/words.hpp"
#include "restitch/family/config.hpp"
#include "restitch/framework/framework.hpp"
#include "restitch/pause/stack.hpp"

namespace restitch::gui {

std::vector<SectionSpec> form_sections() {
  using enum FieldSpec::Trait;
  const QStringList dtypes{"bfloat16", "float16", "float32", "float8_e4m3fn", "int8"};
  const QStringList truths{"false", "true"};
  QStringList stacks;
  for (const StackFile& stack : stack_files()) stacks << qs(stack.name);
  const auto joined = [](std::vector<FieldSpec> fields, const std::vector<FieldSpec>& more) {
    fields.insert(fields.end(), more.begin(), more.end());
    return fields;
  };
  const std::vector<FieldSpec> seat{{"Pool", "pool", "next free"},
                                    {"Reserved", "reserved", "0 B"},
                                    {"Memory", "memory", "gpu", {"gpu", "host"}}};
  const std::vector<FieldSpec> mesh_side =
      joined({{"Mesh", "mesh", "2, 4", {}, list},
              {"Ranks", "ranks", "next free"},
              {"Placements", "placements", "Replicate(), Shard(0)", {}, list | wide}},
             seat);
  // A side shows those of its degrees that its framework takes.
  const std::vector<FieldSpec> model_side =
      joined({{"Framework", "framework", "", qs(framework::framework_names())},
              {"GPUs", "gpus"},
              {"or Layout", "layout", "a layout file or folder", {}, file | wide},
              {"Ranks", "ranks", "", {}, rare | wide},
              {"TP", "tp", "1"},
              {"PP", "pp", "1"},
              {"EP", "ep", "1"},
              {"ETP", "etp", "as TP"},
              {"CP", "cp", "1"},
              {"VPP", "vpp", "1"},
              {"DP", "dp", "implied"},
              {"DP repl.", "dp_replicate", "1"},
              {"DP shard", "dp_shard", "implied"},
              {"DP attn.", "dp_attention", "1"},
              {"Expert par.", "expert_parallel", "false", truths},
              {"Packed", "packed_experts", "false", truths},
              {"Experts", "expert_placement", "linear", {"linear", "round_robin"}, rare},
              {"Layers", "layers_per_stage", "even", {}, list},
              {"First stage", "first_stage_layers", "", {}, rare},
              {"Last stage", "last_stage_layers", "", {}, rare},
              {"or Flags", "args", "launch flags, for the degrees", {}, wide},
              {"Dtype", "dtype", "same", dtypes}},
             seat);
  const std::vector<FieldSpec> nodes{{"Preset", "preset", "h100", qs(preset_names())},
                                     {"Nodes", "nodes"},
                                     {"GPUs/node", "gpus_per_node"},
                                     {"NICs/node", "nic.per_node"},
                                     {"NVLink", "nvlink.bandwidth"},
                                     {"NIC", "nic.bandwidth"},
                                     {"From", "from", "", {}, file | wide | rare}};
  return {{"weight_sync",
           "weight_sync",
           "Model",
           {{"Name", "model", "a name, or a config.json", qs(family::builtin_names()), wide},
            {"Dtype", "dtype", "config", dtypes},
            {"Colocated", "colocated", "false", truths},
            {"RL stack", "stack", "none: the transfer alone", stacks, wide},
            {"Measured", "measured", "a pause"}}},
          {"weight_sync", "weight_sync.source", "Source", model_side},
          {"weight_sync", "weight_sync.target", "Target", model_side},
          {"redistribute", "redistribute.source", "Source", mesh_side},
          {"redistribute", "redistribute.target", "Target", mesh_side},
          {"redistribute",
           "redistribute.tensors",
           "Tensor",
           {{"Shape", "shape", "8192, 8192", {}, list | wide},
            {"Dtype", "dtype", "", dtypes},
            {"Copies", "count", "1"}},
           "tensor"},
          {"collective",
           "collective",
           "Collective",
           {{"Operation",
             "op",
             "",
             {"all_reduce", "reduce_scatter", "all_gather", "all_to_all", "all_to_all_v",
              "broadcast", "reduce", "gather", "scatter", "send_recv", "barrier"},
             wide},
            {"Ranks", "ranks", "0-15"},
            {"Size", "size", "1 GiB"},
            {"Dtype", "dtype", "float32", dtypes},
            {"Reduce", "reduce", "sum", {"sum", "avg", "max", "min", "prod"}},
            {"Root", "root", "first rank"}}},
          {"",
           "options",
           "Plan",
           {{"Strategy", "strategy", "auto", {"auto"}, wide},
            {"Memory cap", "extra_memory", "none"},
            {"Bucket", "bucket", "256 MiB"}}},
          {"", "cluster", "Cluster", nodes},
          {"", "cluster.pools", "Pool", joined({{"Name", "name"}, {"Site", "site", "none"}}, nodes),
           "pool"},
          {"",
           "cluster.links",
           "Site link",
           {{"Between", "between", "east, west", {}, list | wide},
            {"Bandwidth", "bandwidth", "100 Gb/s"},
            {"Latency", "latency", "0 s"}},
           "link"}};
}

}  // namespace restitch::gui
