#include "base/string_utils.h"
#include "cli/model_flags.h"

namespace tovrin::cli {

Command rm_command() {
  const auto name = std::make_shared<std::string>();
  const auto remove = [name](Console& console) {
    require_model_name(*name);
    const uint64_t freed = remove_model(*name, HubSettings::from_environment());
    console.note(fmt::format("removed {}, freeing {}", *name, format_bytes(freed)));
  };
  return {"rm", "Remove org/repo[:QUANT] from the cache", model_name_flags(*name), remove};
}

}  // namespace tovrin::cli
