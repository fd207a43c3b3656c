// Declares the type only. Include <nlohmann/json.hpp> where values are used: it is slow to compile.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstddef>
#include <string_view>

namespace tovrin {

// Objects keep their order, which chat templates can observe. Finding a key takes linear time, so read objects with
// many keys, such as vocabularies, through nlohmann's SAX interface.
using Json = nlohmann::ordered_json;

inline constexpr size_t kMaxJsonDepth = 128;
inline constexpr size_t kMaxJsonKeys = 4096;  // in one object
inline constexpr size_t kMaxJsonContainers = 1 << 18;
inline constexpr size_t kMaxJsonValues = 1 << 21;

// Accepts a byte-order mark. Throws Error, with the line and column, on anything that is not JSON.
Json parse_json(std::string_view text);

}  // namespace tovrin
