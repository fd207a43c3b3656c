#pragma once

#include <ctime>

namespace tovrin {

// The date and time of day now, in the user's time zone. Safe to call from several threads.
std::tm local_time();

}  // namespace tovrin
