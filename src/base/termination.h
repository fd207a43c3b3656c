// SIGTERM, or Ctrl-Break on Windows, for programs that finish their work before they leave.
#pragma once

namespace tovrin {

// From now on the signal does not end the process, and is only recorded.
void defer_termination();

// As if the signal had come, after defer_termination().
void request_termination();

bool is_termination_pending();

}  // namespace tovrin
