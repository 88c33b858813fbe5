// The only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <map>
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
  std::map<std::string, CLI::App*> families;
  Command* chosen = nullptr;
  for (const RegisteredCommand& entry : commands) {
    CLI::App* parent = &app;
    const size_t space = entry.name.find(' ');
    if (space != std::string::npos) {
      const std::string family = entry.name.substr(0, space);
      if (!families.contains(family)) families[family] = app.add_subcommand(family, "Work on one " + family);
      parent = families[family]->require_subcommand(1);
    }
    CLI::App* subcommand = parent->add_subcommand(entry.name.substr(space + 1), entry.summary);
    subcommand->callback([&] { chosen = entry.command.get(); });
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
  return chosen->run();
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
