#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>

// For headers: nlohmann-json itself is slow to compile.
namespace plumb {

template <class T, class = void>
struct JsonSerializer;

/// Its objects keep the order of their keys.
using Json = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t, uint64_t, double,
                                  std::allocator, JsonSerializer>;

/// Always valid, and pure ASCII: NaN and infinity become null, and invalid UTF-8 becomes U+FFFD.
std::string json_text(const Json& document);

}  // namespace plumb
