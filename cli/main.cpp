#include <CLI/CLI.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "hw/run/world.hpp"
#include "restitch/base/draft.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/text.hpp"

namespace restitch::cli {
namespace {

class Cli11Arguments : public Arguments {
 public:
  explicit Cli11Arguments(CLI::App& app) : app_(app) {}

  void text(const std::string& name, std::string& value, const std::string& help) override {
    app_.add_option(name, value, help)->required(!name.starts_with('-'));
  }
  void texts(const std::string& name, std::vector<std::string>& values,
             const std::string& help) override {
    app_.add_option(name, values, help)
        ->required(!name.starts_with('-'))
        ->allow_extra_args(!name.starts_with('-'));
  }
  void optional_text(const std::string& name, std::string& value, const std::string& bare,
                     const std::string& help) override {
    CLI::Option* option = app_.add_option(name, value, help);
    if (name.starts_with('-')) option->expected(0, 1)->default_str(bare)->option_text("[TEXT]");
  }
  void flag(const std::string& name, bool& value, const std::string& help) override {
    app_.add_flag(name, value, help);
  }

 private:
  CLI::App& app_;
};

int dispatch(int argc, char** argv, Invocation& invocation) {
  CLI::App app(
      "Restitch plans, verifies and simulates moving tensors from one sharding to another.",
      "restitch");
  app.set_version_flag("--version", "restitch " RESTITCH_VERSION);
  app.require_subcommand(0, 1);
  std::vector<std::pair<CLI::App*, Action>> actions;
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    CLI::App* parser = app.add_subcommand(command.name, command.summary);
    Cli11Arguments arguments(*parser);
    actions.emplace_back(parser, command.declare(arguments));
    arguments.flag("--json", invocation.json, "Print one JSON document and nothing else");
    arguments.texts("--set", invocation.settings, "Change the scenario: dotted.key=value");
    names.push_back(command.name);
  }
  if (argc > 1 && argv[1][0] != '-' && std::ranges::find(names, argv[1]) == names.end()) {
    throw InputError("unknown command '" + std::string(argv[1]) + "'; " + suggest(argv[1], names));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    throw InputError(std::string(error.what()) + "; see --help");
  }
  for (const auto& [parser, action] : actions) {
    if (parser->parsed()) return action(invocation);
  }
  std::cerr << app.help();
  return 2;
}

}  // namespace

void print_json(const Json& document) {
  print(document.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace restitch::cli

int main(int argc, char** argv) {
  using namespace restitch;
  cli::Invocation invocation;
  const auto fail = [](int status, const std::string& message) {
    cli::print_error(message);
    return status;
  };
  try {
    if (argc > 1 && std::string_view(argv[1]) == "validate")
      hw::hand_over_to_mpi("restitch-mpi", argv);
    protect_inputs();
    remove_drafts_on_signals(cli::clear_progress);
    cli::show_progress();
    return cli::dispatch(argc, argv, invocation);
  } catch (const CheckFailed& error) {
    return fail(1, error.what());
  } catch (const InputError& error) {
    return fail(2, error.what());
  } catch (const BackendError& error) {
    return fail(3, error.what());
  } catch (const std::bad_alloc&) {
    return fail(3, "out of memory");
  } catch (const std::exception& error) {
    return fail(3, std::string("internal error: ") + error.what());
  }
}
