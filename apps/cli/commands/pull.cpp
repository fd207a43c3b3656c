#include "base/string_utils.h"
#include "cli/model_flags.h"

namespace tovrin::cli {

Command pull_command() {
  const auto name = std::make_shared<std::string>();
  const auto pull = [name](Console& console) {
    require_model_name(*name);
    const CachedModel model = pull_model(*name, download_settings(), console.progress(Console::Unit::kBytes));
    console.note(fmt::format("{} {} ({})", model.name, model.downloaded ? "is downloaded" : "was already up to date",
                             format_bytes(model.size_bytes)));
    console.print(model.path.string() + '\n');
  };
  return {"pull", "Download or update org/repo[:QUANT] or a short name, and print its path", model_name_flags(*name),
          pull};
}

}  // namespace tovrin::cli
