#include <algorithm>

#include "backends/pack_cache.h"
#include "base/string_utils.h"
#include "cli/model_flags.h"

namespace tovrin::cli {
namespace {

uint64_t remove_named_pack(const std::string& name) {
  const std::vector<CachedPack> packs = list_packs(default_pack_folder());
  const auto pack = std::ranges::find(packs, to_lower(name), &CachedPack::name);
  if (pack == packs.end()) fail("there is no {}. `tovrin list` shows the packs", name);
  remove_pack(pack->path);
  return pack->size_bytes;
}

uint64_t remove_with_packs(const std::string& name) {
  std::vector<CachedPack> packs = list_packs(default_pack_folder());
  std::erase_if(packs, std::mem_fn(&CachedPack::is_orphan));
  uint64_t freed = remove_model(name, HubSettings::from_environment());
  for (const CachedPack& pack : packs) {
    if (!pack.is_orphan()) continue;
    remove_pack(pack.path);
    freed += pack.size_bytes;
  }
  return freed;
}

}  // namespace

Command rm_command() {
  const auto name = std::make_shared<std::string>();
  const auto remove = [name](Console& console) {
    require_model_name(*name);
    const uint64_t freed =
        to_lower(*name).starts_with(kPackPrefix) ? remove_named_pack(*name) : remove_with_packs(*name);
    console.note(fmt::format("removed {}, freeing {}", *name, format_bytes(freed)));
  };
  return {"rm", "Remove org/repo[:QUANT], a short name or pack:NAME from the cache", model_name_flags(*name), remove};
}

}  // namespace tovrin::cli
