#include "restitch/framework/args.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "restitch/base/limits.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/framework/flags.hpp"

namespace restitch::framework {
namespace {

using Names = std::initializer_list<std::string_view>;

/// Writes out the repeats of a Megatron pipeline layout: "t*3" and "(tt|)*2".
std::string expanded_layout(std::string text) {
  std::erase_if(text, [](char c) { return c == ',' || c == ' '; });
  for (std::size_t star = 0; (star = text.find('*')) != std::string::npos;) {
    const std::size_t end = std::min(text.find_first_not_of("0123456789", star + 1), text.size());
    const bool group = star > 0 && text[star - 1] == ')';
    const std::size_t begin = group ? text.rfind('(', star) : star - 1;
    if (star == 0 || begin == std::string::npos) throw InputError("a * has nothing to repeat");
    const std::string unit =
        group ? text.substr(begin + 1, star - begin - 2) : text.substr(begin, 1);
    const Index times = parse_integer(text.substr(star + 1, end - star - 1));
    if (times > limits::ranks || times * std::ssize(unit) + std::ssize(text) > limits::ranks) {
      throw InputError("it repeats too often");
    }
    std::string repeated;
    for (Index time = 0; time < times; ++time) repeated += unit;
    text.replace(begin, end - begin, repeated);
  }
  if (text.find_first_not_of("EtmL|") != std::string::npos) {
    throw InputError("its letters are E, t, m and L, with | between stages");
  }
  return text;
}

class ArgsReader {
 public:
  ArgsReader(Node& side, const Framework& framework)
      : side_(side), args_(side.at("args")), flags_(args_), framework_(framework) {}

  void read_megatron(Index layers, bool mtp) {
    const Index tp = degree("tp", {"--tensor-model-parallel-size"});
    const Index pp = degree("pp", {"--pipeline-model-parallel-size"});
    degree("cp", {"--context-parallel-size"});
    degree("ep", {"--expert-model-parallel-size"});
    degree("etp", {"--expert-tensor-parallel-size"});
    degree("first_stage_layers",
           {"--decoder-first-pipeline-num-layers", "--num-layers-in-first-pipeline-stage"});
    degree("last_stage_layers",
           {"--decoder-last-pipeline-num-layers", "--num-layers-in-last-pipeline-stage"});
    if (const auto padded = number({"--padded-vocab-size"}, 1)) {
      if (*padded % tp != 0) fail("--padded-vocab-size", "must be a multiple of tp");
      flags_.take({"--make-vocab-size-divisible-by"});
      set("vocabulary_multiple", std::to_string(*padded / tp));
    } else {
      degree("vocabulary_multiple", {"--make-vocab-size-divisible-by"});
    }
    read_megatron_stages(layers, pp, mtp);
    for (const char* flag : {"--bf16", "--fp16"}) {
      if (!flags_.take({flag})) continue;
      launch_.dtype = parse_dtype(flag + 2);
      launch_.flags = flag;
    }
    refuse_unless({"--transformer-impl"}, {"transformer_engine"});
    refuse({"--use-torch-fsdp2", "--use-megatron-fsdp", "--use-custom-fsdp",
            "--use-tp-pp-dp-mapping", "--fp8-param-gather", "--fp4-param-gather", "--fp8-param",
            "--standalone-embedding-stage", "--use-legacy-models", "--yaml-cfg",
            "--heterogeneous-layers-config-path", "--heterogeneous-layers-config-encoded-json",
            "--moe-single-grouped-weight", "--no-pad-vocab-size", "--disable-pad-vocab-size"});
    refuse_unless({"--hybrid-layer-pattern", "--hybrid-override-pattern"}, {}, "|");
  }

  void read_vllm() {
    const Index tp = degree("tp", {"--tensor-parallel-size", "-tp"});
    degree("pp", {"--pipeline-parallel-size", "-pp"});
    const Index dp = degree("dp", {"--data-parallel-size", "-dp"});
    const bool whole_experts = turn_on("expert_parallel", {"--enable-expert-parallel", "-ep"});
    if (const auto placement = flags_.take({"--expert-placement-strategy"})) {
      set("expert_placement", placement->value);
    }
    if (word({"--mm-encoder-tp-mode"}) == "data") uncut_.emplace_back("vision");
    if (word({"--all2all-backend", "VLLM_ALL2ALL_BACKEND"}).starts_with("deepep") &&
        whole_experts && tp > 1 && dp > 1) {
      uncut_.emplace_back("shared_experts");
    }
    read_engine("VLLM_PP_LAYER_PARTITION", {"--hf-overrides"});
    flags_.take({"--decode-context-parallel-size", "-dcp"});  // which cuts only the KV cache
    refuse({"--enable-eplb", "--config"});
    refuse_unless({"--num-redundant-experts", "--eplb-config.num-redundant-experts"}, {"0"});
    refuse_unless({"--prefill-context-parallel-size", "-pcp"}, {"1"});
  }

  void read_sglang() {
    const Index tp = degree(
        "tp", {"--tensor-parallel-size", "--tp-size", "--tp", "--rollout-num-gpus-per-engine"});
    degree("pp", {"--pipeline-parallel-size", "--pp-size", "--pp"});
    degree(flags_.take({"--enable-dp-attention"}) ? "dp_attention" : "dp",
           {"--data-parallel-size", "--dp-size", "--dp"});
    const std::string backend = word({"--moe-a2a-backend"});
    const Names ep{"--expert-parallel-size", "--ep-size", "--ep"};
    // A back end for all-to-all makes ep the whole of tp, and leaves the shared experts whole.
    if (flags_.take({"--enable-deepep-moe"}) || (!backend.empty() && backend != "none")) {
      flags_.take(ep);
      set("expert_parallel", "true");
      uncut_.emplace_back("shared_experts");
    } else if (!turn_on("expert_parallel", {"--enable-ep-moe"})) {
      degree("ep", ep);
    }
    flags_.take(ep);
    turn_on("dp_lm_head", {"--enable-dp-lm-head"});
    if (const auto dense = number({"--moe-dense-tp-size"}, 1); dense && *dense != tp) {
      if (*dense != 1) fail("--moe-dense-tp-size", "is modelled only as 1");
      uncut_.emplace_back("mlp");
    }
    if (flags_.take({"--mm-enable-dp-encoder"})) uncut_.emplace_back("vision");
    read_engine("SGLANG_PP_LAYER_PARTITION", {"--json-model-override-args"});
    refuse({"--enable-eplb", "--config", "--enforce-shared-experts-fusion", "--torchao-config",
            "--enable-nsa-prefill-context-parallel", "--enable-prefill-context-parallel",
            "--kt-weight-path", "--modelopt-quant", "--encoder-only"});
    refuse_unless({"--ep-num-redundant-experts"}, {"0"});
    refuse_unless({"--init-expert-location"}, {"trivial"});
    refuse_unless({"--attn-cp-size", "--moe-dp-size"}, {"1"});
  }

  Launch finish() && {
    // A degree that is not known here is still a degree.
    for (const auto& [name, value] : flags_.rest()) {
      const bool of_sglang = name.starts_with("--sglang-");
      const bool of_others = of_sglang && &framework_ != &sglang();
      if (of_others || value == "1" || name.starts_with("--speculative")) continue;
      if (name.ends_with("-parallel-size") || name.ends_with("-tp-size") || name == "--tp" ||
          name == "-tp") {
        fail(name, fmt::format("bears on the layout, and is not modelled for {}", framework_.name));
      }
    }
    if (!uncut_.empty()) set("uncut", fmt::format("[{}]", fmt::join(uncut_, ", ")));
    for (const std::string& array : flags_.arrays()) {
      launch_.notes.push_back(fmt::format("Any flags that {} stands for were not read.", array));
    }
    return std::move(launch_);
  }

 private:
  [[noreturn]] void fail(std::string_view flag, std::string_view message) const {
    args_.fail(fmt::format("{} {}", flag, message));
  }

  /// Messages about the new key name the place of `args`.
  void set(const std::string& key, const std::string& text) {
    Node value = text.starts_with('[') ? args_.blame([&] { return parse_document(text, "args"); })
                                       : scalar_node(text);
    if (const Node* own = side_.find(key)) {
      if (to_json_text(*own) == to_json_text(value)) return;
      own->fail(fmt::format("`args` makes this {}; keep one of the two", text));
    }
    value.key = key;
    value.path = args_.path;
    value.file = args_.file;
    value.line = args_.line;
    side_.children.push_back(std::move(value));
  }

  std::string word(Names names) {
    const auto flag = flags_.take(names);
    return flag ? to_lower(flag->value) : "";
  }

  std::optional<Index> number(Names names, Index least) {
    const auto flag = flags_.take(names);
    if (!flag) return std::nullopt;
    const std::string& text = flag->value;
    if (text.empty() || text.size() > 9 ||
        text.find_first_not_of("0123456789") != std::string::npos || parse_integer(text) < least) {
      fail(flag->name, fmt::format("needs a whole number from {} up, not '{}'", least, text));
    }
    return parse_integer(text);
  }

  /// Returns the key's value, however it is given.
  Index degree(const std::string& key, Names names) {
    const Index least = key.ends_with("_layers") ? 0 : 1;
    if (const auto value = number(names, least)) set(key, std::to_string(*value));
    const Node* node = side_.find(key);
    return node != nullptr ? node->integer(least, limits::tensors) : 1;
  }

  bool turn_on(const std::string& key, Names names) {
    const auto flag = flags_.take(names);
    if (!flag || to_lower(flag->value) == "false") return false;
    set(key, "true");
    return true;
  }

  void refuse(Names names) { refuse_unless(names, {}); }

  /// With a `mark`, only a value that has it is refused.
  void refuse_unless(Names names, Names harmless, std::string_view mark = "") {
    for (const std::string_view name : names) {
      const auto flag = flags_.take({name});
      if (!flag || std::ranges::count(harmless, flag->value) != 0 ||
          flag->value.find(mark) == std::string::npos) {
        continue;
      }
      fail(flag->name, "bears on the layout, and is not modelled. Give this side a `layout` file");
    }
  }

  void read_megatron_stages(Index layers, Index pp, bool mtp) {
    const Index first = flags_.take({"--account-for-embedding-in-pipeline-split"}) ? 1 : 0;
    const Index last = flags_.take({"--account-for-loss-in-pipeline-split"}) ? 1 : 0;
    const Index slots = layers + first + last;
    if (const auto each = number({"--num-layers-per-virtual-pipeline-stage"}, 1)) {
      if (slots % (pp * *each) != 0) {
        fail("--num-layers-per-virtual-pipeline-stage",
             fmt::format("{} x pp {} must divide the {} layers", *each, pp, slots));
      }
      set("vpp", std::to_string(slots / pp / *each));
    }
    const Index vpp = degree("vpp", {"--num-virtual-stages-per-pipeline-rank",
                                     "--virtual-pipeline-model-parallel-size"});
    std::vector<Index> split;
    if (const auto layout = flags_.take({"--pipeline-model-parallel-layout"})) {
      split = stages_of_layout(*layout, pp, mtp);
      set("vpp", std::to_string(std::ssize(split) / pp));
    } else if (slots > layers) {
      if (slots % (pp * vpp) != 0) {
        fail("--account-for-...-in-pipeline-split",
             fmt::format("makes {} layers, which pp {} x vpp {} must divide", slots, pp, vpp));
      }
      split = even_layers(slots, pp * vpp);
      split.front() -= first;
      split.back() -= last;
    }
    if (!split.empty()) set("layers_per_stage", fmt::format("[{}]", fmt::join(split, ", ")));
  }

  [[nodiscard]] std::vector<Index> stages_of_layout(const Flags::Flag& flag, Index pp,
                                                    bool mtp) const {
    std::string text;
    try {
      text = expanded_layout(flag.value);
    } catch (const InputError& error) {
      fail(flag.name, fmt::format("cannot be read: {}", error.what()));
    }
    std::vector<Index> split{0};
    for (const char letter : text) {
      if (letter == '|') split.push_back(0);
      if (letter == 't') ++split.back();
    }
    if (std::ssize(split) % pp != 0) {
      fail(flag.name, fmt::format("has {} stages, which pp {} must divide", split.size(), pp));
    }
    if (mtp && text.find('|', text.find('m')) != std::string::npos) {
      fail(flag.name, "puts an MTP layer before the last stage, which is not modelled");
    }
    return split;
  }

  void read_engine(std::string_view partition, Names overrides) {
    if (const auto split = flags_.take({partition})) {
      set("layers_per_stage", fmt::format("[{}]", split->value));
    }
    if (std::string dtype = word({"--dtype"}); !dtype.empty() && dtype != "auto") {
      launch_.dtype = args_.blame([&] { return parse_dtype(dtype); });
      launch_.flags = "--dtype " + dtype;
    }
    launch_.quantization = word({"--quantization", "-q"});
    if (!launch_.quantization.empty()) launch_.flags += " --quantization " + launch_.quantization;
    if (const auto changes = flags_.take(overrides)) {
      for (const std::string& key : family::config_keys()) {
        if (key == "text_config" || changes->value.find('"' + key + '"') == std::string::npos)
          continue;
        fail(changes->name, fmt::format("changes {}; change it in `model` instead", key));
      }
    }
    if (const auto flag = flags_.take({"--language-model-only", "--language-only"})) {
      fail(flag->name, "leaves the vision tower out; remove it, and name those tensors in `skip`");
    }
    refuse_unless({"--cpu-offload-gb"}, {"0"});
    refuse_unless({"--model-impl"}, {"auto", "vllm", "sglang"});
  }

  Node& side_;
  const Node args_;
  Flags flags_;
  const Framework& framework_;
  std::vector<std::string> uncut_;
  Launch launch_;
};

}  // namespace

Launch expand_args(Node& side, const Framework& framework, Index layers, bool mtp) {
  ArgsReader reader(side, framework);
  if (&framework == &megatron()) reader.read_megatron(layers, mtp);
  if (&framework == &vllm()) reader.read_vllm();
  if (&framework == &sglang()) reader.read_sglang();
  return std::move(reader).finish();
}

}  // namespace restitch::framework
