#include <algorithm>
#include <bit>

#include "base/output_file.h"
#include "base/string_utils.h"
#include "cli/model_flags.h"
#include "cli/values.h"
#include "engine/session.h"
#include "formats/locate.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::cli {
namespace {

struct LogitsFlags {
  ModelFlags model;
  ImageFlags images;
  std::vector<Token> tokens;
  std::string output;
};

// "1,2,3", or the JSON array that `tokenize` prints.
std::vector<Token> parse_tokens(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<Token> tokens;
  for (const std::string_view id : split(text, ','))
    tokens.push_back(static_cast<Token>(parse_count(id, 0, INT32_MAX)));
  return tokens;
}

// NumPy's format 1.0: a magic string, a 16-bit length, and a Python dict padded to a multiple of 64 bytes.
std::string npy_header(size_t rows, size_t columns) {
  static_assert(std::endian::native == std::endian::little);
  constexpr char kLength = 128 - 10;
  const std::string dict = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows, columns);
  return fmt::format("\x93NUMPY\x01{0}{1}{0}{2:<{3}}\n", '\0', kLength, dict, kLength - 1);
}

ModelOptions options_for(size_t token_count, ModelOptions options, const ModelSettings& settings) {
  const size_t context = options.context > 0 ? options.context : settings.trained_context;
  if (token_count > context) {
    fail("there are {} tokens, but the context holds {}. Give fewer, or raise the context with -c", token_count,
         context);
  }
  if (options.context == 0) options.context = token_count;
  options.batch = options.outputs = std::min(options.batch, token_count);
  return options;
}

// Compares files rather than names, since the hub's cache is made of links.
bool is_model_file(const std::filesystem::path& output, const std::filesystem::path& model) {
  std::error_code missing;
  if (!is_regular_file(output, missing)) return false;
  if (equivalent(output, model, missing)) return true;
  const std::filesystem::path folder = is_directory(model, missing) ? model : absolute(model).parent_path();
  return std::ranges::any_of(list_folder(folder), [&](const std::filesystem::path& file) {
    const std::string type = to_lower(file.extension().string());
    return (type == ".gguf" || type == ".safetensors" || type == ".json" || type == ".jinja") &&
           equivalent(output, file, missing);
  });
}

// Each run of placeholders becomes the next image. Most GGUF vocabularies end just before Gemma 3's.
Images place_images(LogitsFlags& flags, const Checkpoint& checkpoint, ImageStore& store) {
  constexpr Token kUsualPlaceholder = 262144;
  Images images;
  if (flags.images.files.empty()) return images;
  const TextAssets text = open_text(checkpoint.path, flags.model.name, flags.model.side_files);
  const Token placeholder = text.tokenizer->find("<image_soft_token>").value_or(kUsualPlaceholder);
  std::vector<Token>& tokens = flags.tokens;
  for (const std::string& file : flags.images.files) {
    const Image& image = *images.emplace_back(open_image(file, store));
    const auto first = std::ranges::find(tokens, placeholder);
    const auto end = std::find_if(first, tokens.end(), [&](Token token) { return token != placeholder; });
    if (std::cmp_not_equal(end - first, image.length)) {
      fail("{} needs a run of {} tokens of the id {}, and has {}", file, image.length, placeholder, end - first);
    }
    std::fill(first, end, image.token);
  }
  if (std::ranges::count(tokens, placeholder) > 0) fail("the tokens have places for more images than --image gives");
  return images;
}

void write_logits(LogitsFlags& flags, Console& console) {
  if (flags.tokens.empty() || flags.output.empty()) throw UsageError("logits needs --tokens and -o");
  if (flags.output == "-") throw UsageError("-o takes a file. For standard output, write -o /dev/stdout");
  const Checkpoint checkpoint = open_model(locate_model(flags.model.name, ModelParts::kAll, console), flags.model,
                                           console, flags.images.if_needed());
  if (is_model_file(flags.output, checkpoint.path)) {
    fail("-o {} would overwrite a model's file. Name another, such as out.npy", flags.output);
  }
  ModelOptions options = options_for(flags.tokens.size(), flags.model.options, checkpoint.settings);
  if (const auto& encoder = checkpoint.image_encoder)
    options.outputs = std::max(options.outputs, encoder->settings.vision.tokens());
  PlannedModel planned = plan_model(checkpoint, options, console);
  const Images images = place_images(flags, checkpoint, *planned.images);
  const auto model = load_model(std::move(planned), console.progress(), console);
  const size_t vocabulary = model->vocabulary_size();
  if (const Token largest = std::ranges::max(flags.tokens); std::cmp_greater_equal(largest, vocabulary)) {
    fail("token {} is outside the model's vocabulary, whose ids go from 0 to {}", largest, vocabulary - 1);
  }

  const Interrupts::Deferral so_that_a_partial_file_is_removed(console.interrupts());
  OutputFile file(flags.output);
  const std::string header = npy_header(flags.tokens.size(), vocabulary);
  file.write(std::as_bytes(std::span(header)));
  Session session(model);
  const Progress progress = console.progress();
  for (size_t done = 0; done < flags.tokens.size();) {
    const std::span<const Token> rest = std::span(flags.tokens).subspan(done);
    const size_t count = without_cutting_an_image(rest, model->plan().limits.outputs);
    if (count == 0) fail("this device has no room for the logits of a whole image. Use --device cpu");
    const Chunk chunk{&session, rest.first(count), count};
    file.write(std::as_bytes(model->step({&chunk, 1})));
    session.commit(count);
    done += count;
    progress("computing logits", done, flags.tokens.size());
  }
  file.finish();
}

}  // namespace

Command logits_command() {
  const auto flags = std::make_shared<LogitsFlags>();
  Command command{"logits", "Write the logits after each of some tokens, as a NumPy file", model_flags(flags->model),
                  [flags](Console& console) { write_logits(*flags, console); }};
  command.add({
      {"--tokens", "IDS", "Token ids, separated by commas",
       [flags](const std::string& value) { flags->tokens = parse_tokens(value); }},
      {"-o,--output", "FILE", "Where to write float32 [tokens, vocabulary]", store(flags->output)},
      image_flag(flags->images, "Its rows take the place of the next run of <image_soft_token>. May be repeated"),
  });
  command.add(encoder_flags(flags->images));
  return command;
}

}  // namespace tovrin::cli
