// Input as people save and paste it gives the clean file's plan, or a message that names the cause.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/scenario/sweep.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

using testing::HasSubstr;

const std::string clean_scenario = R"(name: clean
cluster:
  preset: h100
  nic: {bandwidth: 400 Gb/s, latency: 5 us}
redistribute:
  source: {mesh: [2, 2], ranks: 0-3, placements: [Partial(sum), Shard(0)]}
  target: {mesh: [2, 2, 2], placements: [Replicate(), Replicate(), Shard(1)]}
  tensors:
    - {name: w, shape: [8192, 1000], dtype: bfloat16, count: 2}
options: {strategy: stripe-gather, bucket: 1.5 MB}
)";

const std::string clean_config =
    R"({"architectures": ["LlamaForCausalLM"], "model_type": "llama", "num_hidden_layers": 1,
"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 16, "vocab_size": 1000})";

std::string with_every(std::string text, std::string_view from, std::string_view to) {
  EXPECT_THAT(text, HasSubstr(from));
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::string as_utf16(const std::string& ascii, bool big_endian) {
  std::string bytes;
  for (const char c : ascii) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

std::vector<std::string> encodings_of(const std::string& text) {
  return {"\xEF\xBB\xBF" + text,
          with_every(text, "\n", "\r\n"),
          with_every(text, "\n", "\r"),
          with_every(text, "\n", " \t\n\n"),
          with_every(text, " ", "\u00a0"),
          with_every(text, ", ", ",\u202f\u200b"),
          "\xFF\xFE" + as_utf16(with_every(text, "\n", "\r\n"), false),
          "\xFE\xFF" + as_utf16(text, true),
          as_utf16(text, false)};
}

class SavedInput : public testing::Test {
 protected:
  JobPtr job_in(const std::string& bytes) {
    return make_job(load_scenario(folder.write("d\u00e9j\u00e0 vu/my file.yaml", bytes)));
  }

  void expect_clean(const std::string& bytes) {
    SCOPED_TRACE(bytes);
    const JobPtr job = job_in(bytes);
    EXPECT_EQ(job->scenario.name, "clean");
    EXPECT_EQ(job->workload().tensors[0].name, "w");
    EXPECT_EQ(job->demand.needed_bytes(), Index{8192} * 1000 * 2 * 2 * 4);
    EXPECT_TRUE(job->cluster() == clean->cluster());
    EXPECT_TRUE(job->options() == clean->options());
    EXPECT_TRUE(make_plan(job, "direct").schedule == make_plan(clean, "direct").schedule);
  }

  /// Embedding and head, four attention and three MLP matrices, and three norms.
  void expect_clean_model(const std::string& bytes) {
    std::ignore = folder.write("d\u00e9j\u00e0 vu/mod\u00e8le 1/config.json", bytes);
    const JobPtr job = job_in(
        "weight_sync: {model: mod\u00e8le 1, source: {framework: FSDP2, gpus: 2}, "
        "target: {framework: vLLM, gpus: 1}}");
    EXPECT_EQ(job->workload().model->parameters, 2 * 8000 + 4 * 64 + 3 * 128 + 3 * 8) << bytes;
  }

  TempFolder folder;
  JobPtr clean = job_of(clean_scenario);
};

TEST_F(SavedInput, EncodingsAndSpacesChangeNothing) {
  for (const std::string& bytes : encodings_of(clean_scenario)) expect_clean(bytes);
  for (const std::string& bytes : encodings_of(clean_config)) expect_clean_model(bytes);
}

TEST_F(SavedInput, OtherSpellingsChangeNothing) {
  const std::vector<std::pair<std::string, std::string>> spellings{
      {"cluster:", "Cluster:"},
      {"bandwidth:", "BANDWIDTH :"},
      {"h100", "H100"},
      {"stripe-gather", "Stripe_Gather"},
      {"bfloat16", "torch.BFloat16"},
      {"bfloat16", "BF16"},
      {"Replicate()", "r"},
      {"Partial(sum)", "Partial(\u201csum\u201d)"},
      {"Partial(sum)", "PARTIAL('SUM')"},
      {"name: w", "name: \u201cw\u201d"},
      {"Shard(1)", "Shard(dim=\u22121)"},
      {"8192", "8_192"},
      {"1000", "1e3"},
      {"count: 2", "count: 02"},
      {"count: 2", "count: 2.0"},
      {"[8192, 1000]", "torch.Size([8192, 1000])"},
      {"[8192, 1000]", "(8192, 1000)"},
      {"[8192, 1000]", "[8192,1000,]"},
      {"[2, 2, 2]", "(2, 2, 2,)"},
      {"[Replicate(), Replicate(), Shard(1)]", "(Replicate(), Replicate(), Shard(dim=1))"},
      {"[Partial(sum), Shard(0)]", "(Partial(sum), _StridedShard(dim=0, sf=1))"},
      {"[Partial(sum), Shard(0)]", "'(Partial(\"sum\"), S(0),)'"},
      {"0-3", "0 \u2013 3"},
      {"400 Gb/s", "400Gbps"},
      {"400 Gb/s", "50 GB/s"},
      {"5 us", "5\u00b5s"},
      {"1.5 MB", "1.5e6"},
      {"name: clean", "---\nname: clean  # a note"}};
  for (const auto& [from, to] : spellings) expect_clean(with_every(clean_scenario, from, to));
  expect_clean_model(with_every(clean_config, "\"llama\"", "\"LLaMA\""));
  expect_clean_model(with_every(clean_config, "LlamaFor", "LLaMAFor"));
  expect_clean_model(with_every(clean_config, "1000", "1e3, \"rope_theta\": Infinity"));
}

TEST_F(SavedInput, WhatIsAmbiguousOrBrokenIsNamed) {
  const std::vector<std::array<std::string, 3>> mistakes{
      {"400 Gb/s", "400 gb/s", "yaml:4: cluster.nic.bandwidth: '400 gb/s' is ambiguous"},
      {"400 Gb/s", "400", "has no unit"},
      {"1.5 MB", "1,5 MB", "a comma split the value before '5 MB'"},
      {"1.5 MB", "'1,5 MB'", "the comma in '1,5 MB' is ambiguous"},
      {"1.5 MB", "2 M", "write MB for powers of 1000"},
      {"8192", "8,192", "yaml:9: redistribute.tensors.0.shape: the comma in '8,192' is ambiguous"},
      {"1000", "1.000", "'1.000' is ambiguous"},
      {"[8192, 1000]", "(8192, 1000", "a ')' is missing after '(8192, 1000'"},
      {"count: 2", "count:2", "put a space after the colon"},
      {"count: 2", "count: 2, Count: 3", "duplicate key 'count'"},
      {"  preset", "\tpreset", "tabs"},
      {"name: clean", "```yaml\nname: clean", "``` fence"},
      {"name: clean", "// mine\nname: clean", "comments begin with #"},
      {"name: clean", "name: caf\xE9", "yaml:1: this is not UTF-8"},
      {"name: clean", "sweep: {options.bucket: [1,5 GB]}", "the comma in '1,5 GB' is ambiguous"}};
  for (const auto& [from, to, message] : mistakes) {
    const std::string text = with_every(clean_scenario, from, to);
    EXPECT_THAT(error_of([&] { job_in(text); }), HasSubstr(message));
  }
}

TEST_F(SavedInput, ListsWithEvenSpacingAreNotAmbiguous) {
  for (const char* list : {"[8,192,100]", "[8, 192, 100]", "[8,192,\n100]"})
    EXPECT_EQ(to_json_text(parse_document(list, "list")), "[8, 192, 100]");
}

TEST_F(SavedInput, OnlyTheNamesOfTensorsKeepTheirCase) {
  const JobPtr job = job_of(with_every(clean_scenario, "name: w", "name: Wq"),
                            {"Redistribute.Tensors.Wq.Count=3"});
  EXPECT_EQ(job->workload().tensors[job->workload().find_tensor("wq")].count, 3);
  EXPECT_EQ(job->workload().tensors[0].name, "Wq");
}

TEST_F(SavedInput, PastALimitInputIsRefusedAtOnce) {
  std::string aliases = "a0: &a0 " + std::string(1 << 20, 'x') + "\n";
  for (int i = 1; i < 12; ++i)
    aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  const std::vector<std::pair<std::string, std::string>> excesses{
      {with_every(clean_scenario, "0-3", "65533-65536"), "limit of 65536 ranks"},
      {with_every(clean_scenario, "count: 2", "count: 1000001"), "the limit is 1000000"},
      {with_every(clean_scenario, "8192", "1, 1, 1, 1, 1, 1, 1, 1"), "9 dims are beyond the limit"},
      {with_every(clean_scenario, "8192", "1e15"), "too large"},
      {std::string(100'000, '['), "nesting is beyond the limit of 32"},
      {aliases, "with aliases expanded"}};
  for (const auto& [text, message] : excesses)
    EXPECT_THAT(error_of([&, bytes = text] { job_in(bytes); }), HasSubstr(message));

  const std::string axis = fmt::format("[{}]", fmt::join(std::vector(47, 1), ", "));
  const Node sweep = parse_document(fmt::format("sweep: {{a: {0}, b: {0}, c: {0}}}", axis), "s");
  EXPECT_THAT(error_of([&] { return Sweep(sweep); }), HasSubstr("limit of 100000 points"));
  std::filesystem::resize_file(folder.write("huge.yaml", ""), limits::text_file_bytes + 1);
  EXPECT_THAT(error_of([&] { load_scenario(folder.path("huge.yaml")); }), HasSubstr("64 MiB"));
}

}  // namespace
}  // namespace restitch::test
