#include "base/environment.h"

#include <unistd.h>

#include <cstdlib>

namespace tovrin {
namespace {

// One that exists but cannot be written may still hold models.
bool is_or_can_be_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  if (exists(folder, ignored)) return is_directory(folder, ignored);
  return is_directory(folder.parent_path(), ignored) && ::access(folder.parent_path().c_str(), W_OK) == 0;
}

}  // namespace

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
  const std::filesystem::path at_home = inside(first_variable({"HOME"}), ".cache");
  if (is_or_can_be_folder(at_home)) return path_variable({"XDG_CACHE_HOME"}, at_home);
  std::error_code ignored;
  const auto beside = inside(std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path(), "tovrin-cache");
  return path_variable({"XDG_CACHE_HOME"}, is_or_can_be_folder(beside) ? beside : at_home);
}

}  // namespace tovrin
