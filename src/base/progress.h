#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace tovrin {

// Told now and then how far a long job is, on the thread that started it. May be empty. Throw Cancelled to stop the
// job.
using Progress = std::function<void(std::string_view what, uint64_t done, uint64_t total)>;

}  // namespace tovrin
