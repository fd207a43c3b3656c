#include "base/environment.h"

#include <cstdlib>

namespace tovrin {

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::filesystem::path path_variable(std::initializer_list<const char*> names, const std::filesystem::path& fallback) {
  const std::string value = first_variable(names);
  if (value == "~" || value.starts_with("~/")) return first_variable({"HOME"}) + value.substr(1);
  return value.empty() ? fallback : std::filesystem::path(value);
}

std::filesystem::path inside(const std::filesystem::path& folder, std::string_view name) {
  return folder.empty() ? folder : folder / name;
}

std::filesystem::path user_cache_folder() {
  return path_variable({"XDG_CACHE_HOME"}, inside(first_variable({"HOME"}), ".cache"));
}

}  // namespace tovrin
