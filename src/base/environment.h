// Environment variables. An empty one counts as unset.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace tovrin {

// The value of the first of `names` that is set, or nothing.
std::string first_variable(std::initializer_list<const char*> names);

// The same as a path. A leading "~" is the home folder, since a shell leaves a quoted one alone and so do service
// files.
std::filesystem::path path_variable(std::initializer_list<const char*> names, const std::filesystem::path& fallback);

// Empty if `folder` is.
std::filesystem::path inside(const std::filesystem::path& folder, std::string_view name);

// $XDG_CACHE_HOME, or ~/.cache. Without a home to write in, as under `adb shell`, "tovrin-cache" beside the program.
// Empty if there is no home, and that cannot be had either.
std::filesystem::path user_cache_folder();

}  // namespace tovrin
