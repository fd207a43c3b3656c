// OpenAI's API allows messages in shapes that many templates were not written for. These functions reshape them.
#pragma once

#include <bitset>
#include <optional>
#include <string_view>

#include "text/chat/chat_request.h"
#include "text/chat/roles.h"
#include "text/jinja/value.h"

namespace tovrin {

// Indexed by known_role_index.
using RoleSet = std::bitset<kKnownRoles.size() + 1>;

// Both repr() and JSON would escape this, so finding it in a prompt shows that the template read a part's text.
inline constexpr std::string_view kProbeText = "probe\\7f3a\\probe";

struct MessageShape {
  RoleSet keeps_parts;             // other roles get their text parts joined into one string
  bool probes_parts = false;       // kept parts become one, which holds kProbeText
  bool fills_content = false;      // null or missing content becomes ""
  bool encodes_arguments = false;  // a tool call's arguments become a JSON string
};

// A request's messages as template values.
class Messages {
 public:
  Messages(const std::vector<ChatMessage>& messages, jinja::Budget& budget);

  const RoleSet& roles_with_parts() const { return roles_with_parts_; }
  bool lacks_content() const { return lacks_content_; }
  bool has_tool_calls() const { return has_tool_calls_; }

  jinja::Value in_shape(const MessageShape& shape) const;

 private:
  std::optional<jinja::Value> reshape_content(size_t index, const MessageShape& shape) const;

  const std::vector<ChatMessage>& messages_;
  jinja::Budget& budget_;
  jinja::List values_;
  RoleSet roles_with_parts_;
  bool lacks_content_ = false;
  bool has_tool_calls_ = false;
};

}  // namespace tovrin
