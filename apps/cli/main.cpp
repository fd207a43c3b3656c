#include <array>
#include <cstdio>
#include <new>
#include <system_error>

#include "cli/command.h"

namespace tovrin::cli {
namespace {

constexpr int kErrorStatus = 1;
constexpr int kUsageStatus = 2;

int run_program(std::span<const std::string> arguments, Console& console) {
  try {
    const std::array commands = {run_command(),      serve_command(),  bench_command(),    pull_command(),
                                 list_command(),     rm_command(),     quantize_command(), perplexity_command(),
                                 tokenize_command(), logits_command(), inspect_command(),  doctor_command()};
    if (const Command* const command = parse_arguments(commands, arguments, console)) command->run(console);
    return 0;
  } catch (const Cancelled&) {
    return Interrupts::kExitStatus;
  } catch (const BrokenPipe&) {
    return 0;
  } catch (const UsageError& error) {
    console.error(fmt::format("{}\nAdd --help to see the usage.", error.what()));
    return kUsageStatus;
  } catch (const Error& error) {
    console.error(error.what());
  } catch (const std::system_error& error) {
    console.error(error.what());
  } catch (const std::bad_alloc&) {
    console.error("out of memory. Close other programs, or use a smaller model, -c or -b");
  } catch (const std::exception& error) {
    console.error(fmt::format("internal error, please report it: {}", error.what()));
  }
  return kErrorStatus;
}

}  // namespace
}  // namespace tovrin::cli

int main(int argc, char** argv) try {
  tovrin::prepare_standard_streams();
  tovrin::cli::Console console;
  return tovrin::cli::run_program(tovrin::program_arguments(argc, argv), console);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return tovrin::cli::kErrorStatus;
}
