#pragma once

#include <string_view>

#include <nlohmann/json_fwd.hpp>

// What differs between the revisions of the protocol. Up to 2025-11-25, a client chooses one with
// `initialize`. From 2026-07-28 on there is no handshake, and each request names its own.
namespace hutch::mcp {

/// Only this one has JSON-RPC batches.
inline constexpr std::string_view revision_with_batches = "2025-03-26";

/// Newest first.
nlohmann::json supported_revisions();

/// The answer to `initialize`: the client's revision, or else the newest that has a handshake.
std::string_view agree_on_revision(std::string_view wanted);

/// Whether a request with these parameters names a revision without a handshake. Throws an
/// `RpcError` if it names one that is unknown, or lacks what its revision requires.
bool is_stateless(const nlohmann::json& params);

}  // namespace hutch::mcp
