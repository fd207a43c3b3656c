// The only user of CLI11, which is slow to compile.
#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/values.h"
#include "cli/version.h"

namespace tovrin::cli {
namespace {

// CLI11 reads brackets and braces in a value as its own list syntax. A byte that no argument can hold, put in front,
// keeps the user's text as it is.
constexpr char kValueGuard = '\0';

// llama.cpp has names such as -ngl, which CLI11 would read as -n gl.
bool is_single_dash_word(std::string_view name) { return name.size() > 2 && name[0] == '-' && name[1] != '-'; }

const Flag* find_flag(const Command& command, std::string_view name) {
  const auto found = std::ranges::find_if(command.flags, [&](const Flag& flag) {
    return name.starts_with('-') && std::ranges::count(split(flag.names, ','), name) > 0;
  });
  return found == command.flags.end() ? nullptr : &*found;
}

bool leaves_value_out(const Flag& flag, std::span<const std::string> rest) {
  const std::string_view values = flag.value_name;
  if (!values.starts_with('[')) return false;
  return rest.empty() || std::ranges::count(split(values.substr(1, values.size() - 2), '|'), rest.front()) == 0;
}

// Spells each of the command's flags by its long name, and guards its value.
std::vector<std::string> normalised(const Command& command, std::span<const std::string> arguments) {
  std::vector<std::string> result;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    const std::string_view name = argument.substr(0, argument.find('='));
    const Flag* const flag = find_flag(command, name);
    if (flag == nullptr || flag->value_name.empty()) {
      if (flag != nullptr && name != argument) throw UsageError(fmt::format("{} takes no value", name));
      if (is_single_dash_word(argument) && std::isalpha(static_cast<unsigned char>(argument[2])) != 0) {
        throw UsageError(fmt::format("{} has no flag {}", command.name, name));
      }
      result.emplace_back(argument);
      continue;
    }
    if (name == argument && leaves_value_out(*flag, arguments.subspan(i + 1))) {
      result.insert(result.end(), {std::string(split(flag->names, ',').back()), std::string(1, kValueGuard)});
      continue;
    }
    if (name == argument && i + 1 == arguments.size()) {
      throw UsageError(fmt::format("{} needs a value: {}", name, flag->value_name));
    }
    result.emplace_back(split(flag->names, ',').back());
    result.push_back(kValueGuard + std::string(name == argument ? arguments[++i] : argument.substr(name.size() + 1)));
  }
  return result;
}

void declare(CLI::App& parser, const Flag& flag) {
  std::string names;
  std::string help = flag.help;
  for (const std::string_view name : split(flag.names, ',')) {
    if (is_single_dash_word(name)) {
      help = fmt::format("({}) {}", name, help);
    } else {
      names += fmt::format("{}{}", names.empty() ? "" : ",", name);
    }
  }
  const auto set_each = [&flag](const CLI::results_t& values) {
    for (const std::string& value : values) {
      try {
        flag.set(value.starts_with(kValueGuard) ? value.substr(1) : value);
      } catch (const Error& error) {
        throw UsageError(fmt::format("{}: {}", fmt::join(split(flag.names, ','), ", "), error.what()));
      }
    }
    return true;
  };
  if (!flag.names.starts_with('-')) {
    parser.add_option(names, CLI::callback_t(set_each), help);
  } else if (flag.value_name.empty()) {
    parser.add_flag_callback(names, [&flag] { flag.set(""); }, help);
  } else {
    parser.add_option(names, CLI::callback_t(set_each), help)->type_name(flag.value_name)->take_all();
  }
}

}  // namespace

const Command* parse_arguments(std::span<const Command> commands, std::span<const std::string> arguments,
                               Console& console) {
  if (arguments.empty()) throw UsageError("name a command, as in `tovrin run HuggingFaceTB/SmolLM2-135M-Instruct`");
  const std::string_view first = arguments.front();
  const auto chosen = std::ranges::find(commands, first, &Command::name);
  if (chosen == commands.end() && !first.starts_with('-')) throw UsageError(fmt::format("unknown command '{}'", first));

  CLI::App parser("Runs language models on your own device.", "tovrin");
  const BuildInfo build = build_info();
  parser.set_version_flag("--version",
                          fmt::format("tovrin {} (commit {}, {})", build.version, build.commit, build.compiler));
  parser.require_subcommand(0, 1);
  parser.get_formatter()->column_width(36);
  for (const Command& command : commands) {
    CLI::App* const subcommand = parser.add_subcommand(command.name, command.summary);
    for (const Flag& flag : command.flags) declare(*subcommand, flag);
  }

  std::vector<std::string> words = {std::string(first)};
  if (chosen != commands.end()) words = normalised(*chosen, arguments);
  std::ranges::reverse(words);  // as CLI11 takes them
  try {
    parser.parse(words);
  } catch (const CLI::CallForVersion& version) {
    console.print(fmt::format("{}\n", version.what()));
    return nullptr;
  } catch (const CLI::CallForHelp&) {
    console.print(parser.help());
    return nullptr;
  } catch (const CLI::ExtrasError& error) {
    const std::vector<std::string> extras = parser.remaining(true);
    const bool may_be_prompt = chosen != commands.end() && find_flag(*chosen, "--prompt") != nullptr &&
                               !extras.empty() && !extras.front().starts_with('-');
    throw UsageError(fmt::format("{}{}", error.what(), may_be_prompt ? ". A prompt goes after -p, in quotes" : ""));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (chosen == commands.end()) throw UsageError("the command comes first");
  return &*chosen;
}

}  // namespace tovrin::cli
