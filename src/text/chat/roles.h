#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace tovrin {

// Templates build control tokens out of roles, as in '<|' + message.role + '|>', so these count as the template's own
// text. Any other role is content.
inline constexpr std::array<std::string_view, 10> kKnownRoles = {
    "system", "developer", "user", "assistant", "tool", "function", "model", "ipython", "observation", "environment"};

// kKnownRoles.size() for any other role.
inline size_t known_role_index(std::string_view role) {
  return std::find(kKnownRoles.begin(), kKnownRoles.end(), role) - kKnownRoles.begin();
}

}  // namespace tovrin
