#pragma once

#include "text/chat/chat_request.h"

namespace tovrin {

// The same conversation for a template that insists on one system message and on turns that alternate. A later system
// message counts as the user's, and the user's text joins that of the user or the tool before it.
ChatRequest with_plain_turns(ChatRequest request);

}  // namespace tovrin
