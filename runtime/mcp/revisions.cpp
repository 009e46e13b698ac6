#include "runtime/mcp/revisions.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/json.hpp"
#include "runtime/mcp/json_rpc.hpp"

namespace hutch::mcp {
namespace {

constexpr std::string_view stateless_revision = "2026-07-28";
constexpr std::array<std::string_view, 4> handshake_revisions = {"2025-11-25", "2025-06-18",
                                                                 "2025-03-26", "2024-11-05"};

constexpr const char* revision_key = "io.modelcontextprotocol/protocolVersion";
constexpr const char* capabilities_key = "io.modelcontextprotocol/clientCapabilities";

}  // namespace

Json supported_revisions() {
  Json all = handshake_revisions;
  all.insert(all.begin(), stateless_revision);
  return all;
}

std::string_view agree_on_revision(std::string_view wanted) {
  const auto* known = std::ranges::find(handshake_revisions, wanted);
  return known != handshake_revisions.end() ? *known : handshake_revisions[0];
}

bool is_stateless(const Json& params) {
  const Json meta = params.value("_meta", Json());
  if (!meta.contains(revision_key) && !meta.contains(capabilities_key)) {
    return false;
  }
  const Json named = meta.value(revision_key, Json());
  if (!named.is_string()) {
    throw RpcError{RpcCode::invalid_params,
                   fmt::format("'_meta' must have a string as '{}'", revision_key)};
  }
  const auto& revision = named.get_ref<const std::string&>();
  if (std::ranges::count(handshake_revisions, revision) != 0) {
    return false;
  }
  if (revision != stateless_revision) {
    throw RpcError{RpcCode::unsupported_revision, "that revision of the protocol is not supported",
                   Json{{"supported", supported_revisions()}, {"requested", revision}}};
  }
  if (!meta.value(capabilities_key, Json()).is_object()) {
    throw RpcError{RpcCode::invalid_params,
                   fmt::format("'_meta' must have an object as '{}'", capabilities_key)};
  }
  return true;
}

}  // namespace hutch::mcp
