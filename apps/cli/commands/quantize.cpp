#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/string_utils.h"
#include "cli/model_flags.h"
#include "cli/values.h"
#include "formats/gguf_writer/gguf_writer.h"
#include "models/models.h"
#include "quant/fit/fit.h"

namespace tovrin::cli {
namespace {

struct QuantizeFlags {
  std::vector<std::string> arguments;  // the model, unless -m names it, then the output and the format
  std::string model;
  SideFiles side_files;
  std::optional<WeightFormat> embedding;
  std::optional<WeightFormat> head;
  size_t threads = 0;
};

WeightFormat parse_tensor_format(std::string_view text) {
  std::vector<std::string_view> names;
  for (const WeightFormat format : fitted_formats()) names.push_back(format_info(format).name);
  return *find_format(parse_choice(text, names));
}

// Compares files rather than names, since the hub's cache is made of links. Another GGUF file beside the model, such as
// an earlier output, is no part of it.
bool belongs_to(const Checkpoint& checkpoint, const SideFiles& side_files, const std::filesystem::path& output) {
  std::error_code ignored;
  if (!is_regular_file(output, ignored)) return false;
  const std::filesystem::path& model = checkpoint.path;
  const std::filesystem::path folder = is_directory(model, ignored) ? model : absolute(model).parent_path();
  for (const std::filesystem::path& named : {model, side_files.config, side_files.tokenizer}) {
    if (equivalent(output, named, ignored)) return true;
  }
  return std::ranges::any_of(list_folder(folder, ignored), [&](const std::filesystem::path& file) {
    if (!equivalent(output, file, ignored)) return false;
    if (checkpoint.container != "GGUF") return to_lower(file.extension().string()) != ".gguf";
    return std::ranges::count(checkpoint.files, File(file).stamp()) > 0;
  });
}

// Better now than after an hour's work. An earlier file stays until the new one is whole, so its room does not count.
void check_disk_room(const std::filesystem::path& output, uint64_t bytes) {
  std::error_code error;
  if (exists(output, error) && !is_regular_file(output, error)) return;
  const std::filesystem::space_info disk = space(weakly_canonical(absolute(output), error).parent_path(), error);
  if (!error && disk.capacity > 0 && disk.free < bytes) {
    fail("cannot write {}: it takes {}, and the disk has {} free", output.string(), format_bytes(bytes),
         format_bytes(disk.free));
  }
}

void note_compromises(const RecipeCounts& counts, Console& console) {
  if (counts.requantized > 0) {
    console.note(
        fmt::format("quantising {} of the matrices again, which adds to their error. Float weights give a better file",
                    counts.requantized));
  }
  if (counts.fallbacks > 0) {
    console.note(fmt::format("a larger format is used for {} of the matrices, whose rows are no whole number of blocks",
                             counts.fallbacks));
  }
}

// "99.0 MiB, 6.17 bits a weight; tensors: 61 F32, 166 Q5_0"
std::string file_summary(const GgufWriter& writer) {
  std::map<std::string_view, size_t> tensors;
  double weights = 0;
  double bits = 0;
  for (const Tensor& tensor : writer.tensors()) {
    ++tensors[format_info(tensor.format).name];
    weights += static_cast<double>(tensor.rows * tensor.columns);
    bits += 8 * static_cast<double>(tensor.bytes());
  }
  std::vector<std::string> counts;
  counts.reserve(tensors.size());
  for (const auto& [name, count] : tensors) counts.push_back(fmt::format("{} {}", count, name));
  return fmt::format("{}, {:.2f} bits a weight; tensors: {}", format_bytes(writer.file_bytes()), bits / weights,
                     fmt::join(counts, ", "));
}

void write_quantized(const QuantizeFlags& flags, Console& console) {
  std::vector<std::string> arguments = flags.arguments;
  if (!flags.model.empty()) arguments.insert(arguments.begin(), flags.model);
  if (arguments.size() != 3 || arguments[1].empty()) {
    throw UsageError("quantize takes a model, an output and a format, as in `tovrin quantize MODEL out.gguf Q4_K_M`");
  }
  const std::string& name = arguments[0];
  const std::string& output = arguments[1];
  if (output == "-") throw UsageError("the output is a file. For standard output, write /dev/stdout");
  Recipe recipe{};
  try {
    recipe = parse_recipe(arguments[2]);
  } catch (const Error& error) {
    throw UsageError(fmt::format("FORMAT: {}", error.what()));
  }
  recipe.embedding = flags.embedding;
  recipe.head = flags.head;

  const std::filesystem::path path = locate_model(name, ModelParts::kAll, console);
  const Checkpoint checkpoint = open_model(path, {.name = name, .side_files = flags.side_files}, console);
  if (belongs_to(checkpoint, flags.side_files, output))
    fail("{} is a file of the model itself. Name another output", output);
  record_graph(checkpoint);  // for its check of every tensor
  const GgufWriter writer(checkpoint, open_text_source(path, name, flags.side_files), recipe,
                          [&](std::string_view message) { console.note(message); });
  check_disk_room(output, writer.file_bytes());

  const Interrupts::Deferral so_that_a_partial_file_is_removed(console.interrupts());
  OutputFile file(output);
  note_compromises(writer.counts(), console);
  ThreadPool pool(threads_or_default(flags.threads));
  writer.write(file, pool, console.progress(Console::Unit::kBytes));
  file.sync();
  console.interrupts().check();
  file.finish();
  console.note(fmt::format("wrote {}: {}", output, file_summary(writer)));
}

}  // namespace

Command quantize_command() {
  const auto flags = std::make_shared<QuantizeFlags>();
  const auto add_argument = [flags](const std::string& value) { flags->arguments.push_back(value); };
  Command command{"quantize",
                  "Write a model as a GGUF file, in a smaller format",
                  {
                      {"MODEL", "", "Any model that `run` takes", add_argument},
                      {"OUTPUT", "", "The GGUF file to write", add_argument},
                      {"FORMAT", "", fmt::format("{}", fmt::join(recipe_names(), ", ")), add_argument},
                      {"-m,--model", "MODEL", "The same as the first argument", store(flags->model)},
                      {"--token-embedding-type", "TYPE", "Format of the embedding, such as Q8_0 or Q4_K",
                       [flags](const std::string& value) { flags->embedding = parse_tensor_format(value); }},
                      {"--output-tensor-type", "TYPE", "Format of the output head",
                       [flags](const std::string& value) { flags->head = parse_tensor_format(value); }},
                      threads_flag(flags->threads),
                  },
                  [flags](Console& console) { write_quantized(*flags, console); }};
  command.add(side_file_flags(flags->side_files));
  return command;
}

}  // namespace tovrin::cli
