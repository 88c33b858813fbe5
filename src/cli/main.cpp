// The only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <type_traits>

#include "colocate/cli/command.hpp"

namespace colocate::cli {
namespace {

void add_option(CLI::App& app, const Option& option) {
  const auto add = [&]<typename T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(option.names, *target, option.help);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      return app.add_option(option.names, *target, option.help);
    } else {
      return app.add_option(option.names, *target, option.help)->capture_default_str();
    }
  };
  std::visit(add, option.target)->required(option.required);
}

int run(int argc, char** argv) {
  CLI::App app("Runs and inspects colocate clusters.", "colocate");
  app.set_version_flag("--version", "colocate " COLOCATE_VERSION);
  app.require_subcommand(1);

  auto& commands = registered_commands();
  std::sort(commands.begin(), commands.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
  for (const RegisteredCommand& entry : commands) {
    CLI::App* subcommand = app.add_subcommand(entry.name, entry.summary);
    for (const Option& option : entry.command->options()) {
      if (option.names.starts_with("-h,"))
        subcommand->set_help_flag("--help", "Print this help message and exit");
      add_option(*subcommand, option);
    }
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kFailed;
  }
  const auto chosen = std::find_if(commands.begin(), commands.end(),
                                   [&](const auto& entry) { return app.got_subcommand(entry.name); });
  return chosen->command->run();
}

}  // namespace
}  // namespace colocate::cli

int main(int argc, char** argv) {
  try {
    return colocate::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::string message = error.what();
    if (!message.ends_with('\n')) message += '\n';
    std::cerr << "colocate: " << message;
    return colocate::cli::kFailed;
  }
}
