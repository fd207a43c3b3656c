#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace tovrin {

// Told now and then how far a long job is, on the thread that started it. May be empty. Throw Cancelled to stop the
// job.
using Progress = std::function<void(std::string_view what, uint64_t done, uint64_t total)>;

// Told of something that the user should know but that stops nothing, in one line. May be empty.
using Notify = std::function<void(std::string_view message)>;

}  // namespace tovrin
