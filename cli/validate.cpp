#include "hw/validate.hpp"

#include "cli/input.hpp"
#include "cli/terminal.hpp"

namespace restitch::cli {

Action declare_validate(Arguments& arguments) {
  auto request = std::make_shared<hw::Request>();
  arguments.text("file", request->file, "A scenario, a sweep, a saved plan or a built-in example");
  for (const hw::RequestOption& option : hw::request_options()) {
    std::string& value = (*request).*option.value;
    if (option.bare == nullptr) {
      arguments.text(option.name, value, option.help);
    } else {
      arguments.optional_text(option.name, value, option.bare, option.help);
    }
  }
  return [request](const Invocation& invocation) {
    request->json = invocation.json;
    request->settings = invocation.settings;
    const auto simulated = [](const Job& job, const Schedule& schedule) {
      return sim::simulate(job, schedule).seconds;
    };
    return hw::validate(*request, {input_text, print, simulated});
  };
}

}  // namespace restitch::cli
