#include <CLI/CLI.hpp>
#include <iostream>

#include "hw/validate.hpp"
#include "restitch/base/draft.hpp"
#include "restitch/base/error.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/unicode.hpp"

namespace {

std::string read_plan(const std::string& file) {
  return restitch::read_text(file, restitch::limits::plan_file_bytes);
}

void print_flushed(std::string_view text) {
  if (!(std::cout << restitch::printable_lines(text) << std::flush))
    throw restitch::InputError("cannot write to standard output");
}

int run_command(int argc, char** argv) {
  restitch::hw::Request request;
  bool self_test = false;
  CLI::App app("Runs a Restitch plan on real memory, checks every value, and times it.",
               "restitch-hw");
  app.set_version_flag("--version", "restitch-hw " RESTITCH_VERSION);
  CLI::Option* test = app.add_flag("--self-test", self_test,
                                   "Test a back end (gpu, unless given) and measure its kernels");
  app.add_option("PLAN", request.file, "A plan, trace or scenario file")->excludes(test);
  for (const restitch::hw::RequestOption& option : restitch::hw::request_options()) {
    CLI::Option* added = app.add_option(option.name, request.*option.value, option.help);
    if (option.bare != nullptr)
      added->expected(0, 1)->default_str(option.bare)->option_text("[TEXT]");
  }
  app.get_option("--strategy")->excludes(test);
  app.get_option("--trace")->excludes(test);
  app.add_option("--set", request.settings, "Change the scenario: dotted.key=value")
      ->allow_extra_args(false)
      ->excludes(test);
  app.add_flag("--json", request.json, "Print one JSON document");
  try {
    app.parse(argc, argv);
    if (!self_test && request.file.empty()) throw CLI::RequiredError("PLAN or --self-test");
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    throw restitch::InputError(std::string(error.what()) + "; see --help");
  }
  const restitch::hw::Frontend frontend{read_plan, print_flushed, {}};
  return (self_test ? restitch::hw::self_test : restitch::hw::validate)(request, frontend);
}

int fail_with(int status, const std::exception& error) {
  std::cerr << "restitch-hw: " << restitch::printable_lines(error.what()) << '\n';
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    restitch::protect_inputs();
    restitch::remove_drafts_on_signals();
    return run_command(argc, argv);
  } catch (const restitch::CheckFailed& error) {
    return fail_with(1, error);
  } catch (const restitch::InputError& error) {
    return fail_with(2, error);
  } catch (const std::exception& error) {
    return fail_with(3, error);
  }
}
