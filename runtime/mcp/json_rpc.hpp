#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

// JSON-RPC 2.0, with one message on each line.
namespace hutch::mcp {

enum class RpcCode {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  internal_error = -32603,
  busy = -32000,
  unsupported_revision = -32022
};

/// This is thrown, and then sent as a JSON-RPC error.
// NOLINTNEXTLINE(bugprone-exception-escape): making a null Json cannot throw.
struct RpcError {
  RpcCode code;
  std::string message;
  Json data = nullptr;
};

/// Cuts a stream into lines, in bounded memory.
class Lines {
 public:
  /// `std::nullopt` stands for a line that is too long for a message.
  using Line = std::optional<std::string>;

  /// Returns the lines that `chunk` completes, without their newlines.
  std::vector<Line> add(std::string_view chunk);

 private:
  Line partial_ = "";
};

/// Throws an `RpcError` unless the line is JSON within the limits on size and depth.
Json parse_message(const Lines::Line& line);

/// Returns null unless the message has a valid id.
Json id_of(const Json& message);
/// JavaScript writes half of a surrogate pair as an escape, which the parser refuses. Without the
/// request's id in our error, such a client would wait for ever.
Json id_despite_surrogates(const Lines::Line& line);

/// The responses to one line of input. They go out together when the last has been made.
class Reply {
 public:
  Reply(std::function<void(const Json&)> send, bool is_batch)
      : send_(std::move(send)), is_batch_(is_batch) {}

  void add_result(const Json& id, const Json& result) { add(id, "result", result); }
  void add_error(const Json& id, const RpcError& error);

  /// It is sent after one `release` from its creator, and one more for each `hold`.
  void hold() { ++holds_; }
  void release();

 private:
  void add(const Json& id, const char* key, const Json& value);

  std::function<void(const Json&)> send_;
  bool is_batch_;
  std::atomic<int> holds_ = 1;
  std::mutex mutex_;
  Json responses_ = Json::array();
};

}  // namespace hutch::mcp
