// A command is plain data: its flags, and what to do once they are set.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "cli/console.h"

namespace tovrin::cli {

// The command line is wrong, whatever the files that it names hold.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct Flag {
  std::string names;       // "-ngl,--gpu-layers", with a long name last; or "MODEL" for a positional argument
  std::string value_name;  // empty for a switch; "[on|off]" for a value that may be left out
  std::string help;
  std::function<void(const std::string& value)> set;  // called for each occurrence; an Error becomes a UsageError
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Flag> flags;
  std::function<void(Console&)> run;

  void add(const std::vector<Flag>& more) { flags.insert(flags.end(), more.begin(), more.end()); }
};

Command run_command();
Command serve_command();
Command bench_command();
Command pull_command();
Command list_command();
Command rm_command();
Command quantize_command();
Command perplexity_command();
Command tokenize_command();
Command logits_command();
Command inspect_command();
Command doctor_command();

// Sets the flags of the command that `arguments` name, and returns it. Returns none after --help or --version.
const Command* parse_arguments(std::span<const Command> commands, std::span<const std::string> arguments,
                               Console& console);

}  // namespace tovrin::cli
