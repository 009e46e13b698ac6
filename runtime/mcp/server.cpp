#include "runtime/mcp/server.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#include "base/error.hpp"
#include "base/exchange.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/mcp/bounded_text.hpp"
#include "runtime/mcp/call_queue.hpp"

namespace hutch::mcp {
namespace {

/// The supported revisions of the protocol, newest first.
constexpr std::array<std::string_view, 4> revisions = {"2025-11-25", "2025-06-18", "2025-03-26",
                                                       "2024-11-05"};
/// Only this one has JSON-RPC batches.
constexpr std::string_view revision_with_batches = "2025-03-26";
constexpr std::size_t max_batch_size = 128;
constexpr std::size_t max_message_size = 32 << 20;
/// Copying a JSON value is recursive, so deep nesting could overflow the stack.
constexpr int max_depth = 64;

enum class RpcCode {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  busy = -32000
};

/// This is thrown, and then sent as a JSON-RPC error.
struct RpcError {
  RpcCode code;
  std::string message;
};

Json parse(const Lines::Line& line) {
  if (!line) {
    throw RpcError{RpcCode::invalid_request, "a message may have " + format_size(max_message_size)};
  }
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > max_depth) {
      throw RpcError{RpcCode::invalid_request, "the message is nested too deeply"};
    }
    return true;
  };
  Json message = try_parse_json(*line, limit_depth);
  // The parser takes a NUL for the end of the text.
  if (message.is_discarded() || line->find('\0') != std::string::npos) {
    throw RpcError{RpcCode::parse_error, "the line is not JSON in UTF-8"};
  }
  return message;
}

/// Returns null unless the message has a valid id.
Json id_of(const Json& message) {
  const Json id = message.is_object() ? message.value("id", Json()) : Json();
  return id.is_string() || id.is_number() ? id : Json();
}

/// JavaScript writes half of a surrogate pair as an escape, which the parser refuses. Without the
/// request's id in our error, such a client would wait for ever.
Json id_despite_surrogates(const Lines::Line& line) {
  std::string text = line.value_or("");
  for (std::size_t at = 0; (at = text.find("\\u", at)) != std::string::npos; at += 2) {
    if (text[at + 2] == 'd' || text[at + 2] == 'D') {
      text[at + 2] = '0';
    }
  }
  try {
    return id_of(parse(text));
  } catch (const RpcError&) {
    return {};
  }
}

/// Some clients send null for an object that they mean to leave out.
Json object_of(const Json& parent, const char* key) {
  Json value = parent.value(key, Json());
  return value.is_null() ? Json::object() : std::move(value);
}

std::string text_of(const Json& params, const char* key) {
  const Json value = params.value(key, Json());
  if (!value.is_string()) {
    throw RpcError{RpcCode::invalid_params, fmt::format("'{}' must be a string", key)};
  }
  return value;
}

/// The model can act on a failed tool result, but never sees a JSON-RPC error.
ToolResult call_tool(const Tool& tool, const Json& arguments) {
  try {
    return tool.call(read_arguments(tool, arguments));
  } catch (const std::exception&) {
    return {.text = current_error().message(), .failed = true};
  }
}

/// The responses to one line of input. They go out together when the last has been made.
class Reply {
 public:
  Reply(std::function<void(const Json&)> send, bool is_batch)
      : send_(std::move(send)), is_batch_(is_batch) {}

  void add_result(const Json& id, const Json& result) { add(id, "result", result); }
  void add_error(const Json& id, const RpcError& error) {
    add(id, "error", {{"code", error.code}, {"message", error.message}});
  }

  /// It is sent after one `release` from its creator, and one more for each `hold`.
  void hold() { ++holds_; }
  void release() {
    if (--holds_ == 0 && !responses_.empty()) {
      send_(is_batch_ ? responses_ : responses_.front());
    }
  }

 private:
  void add(const Json& id, const char* key, const Json& value) {
    const std::scoped_lock lock(mutex_);
    responses_.push_back({{"jsonrpc", "2.0"}, {"id", id}, {key, value}});
  }

  std::function<void(const Json&)> send_;
  bool is_batch_;
  std::atomic<int> holds_ = 1;
  std::mutex mutex_;
  Json responses_ = Json::array();
};
using SharedReply = std::shared_ptr<Reply>;

class Server {
 public:
  Server(const Service& service, BorrowedFd output) : service_(service), output_(output) {}

  void receive(const Lines::Line& line) {
    SharedReply reply = make_reply(false);
    try {
      if (const Json message = parse(line); !message.is_array()) {
        receive_one(message, reply);
      } else {
        check_batch(message);
        reply = make_reply(true);
        for (const Json& member : message) {
          receive_one(member, reply);
        }
      }
    } catch (const RpcError& error) {
      reply->add_error(id_despite_surrogates(line), error);
    }
    reply->release();
  }

  void finish() { calls_.finish(); }

 private:
  SharedReply make_reply(bool is_batch) {
    return std::make_shared<Reply>([this](const Json& message) { send(message); }, is_batch);
  }

  void check_batch(const Json& batch) const {
    if (revision_ != revision_with_batches) {
      throw RpcError{RpcCode::invalid_request,
                     fmt::format("only the revision {} has batches", revision_with_batches)};
    }
    if (batch.empty() || batch.size() > max_batch_size) {
      throw RpcError{RpcCode::invalid_request,
                     fmt::format("a batch must have 1 to {} messages", max_batch_size)};
    }
  }

  void receive_one(const Json& message, const SharedReply& reply) {
    const Json id = id_of(message);
    try {
      dispatch(message, id, reply);
    } catch (const RpcError& error) {
      reply->add_error(id, error);
    }
  }

  void dispatch(const Json& message, const Json& id, const SharedReply& reply) {
    if (!message.is_object()) {
      throw RpcError{RpcCode::invalid_request, "expected a JSON-RPC object"};
    }
    const Json method = message.value("method", Json());
    if (method.is_null() && (message.contains("result") || message.contains("error"))) {
      return;  // We sent no request, and replying to a response could start an endless loop.
    }
    if (message.value("jsonrpc", Json()) != "2.0" || !method.is_string() ||
        (message.contains("id") && id.is_null())) {
      throw RpcError{RpcCode::invalid_request,
                     "expected 'jsonrpc' 2.0, a 'method', and a string or number as 'id'"};
    }
    const Json params = object_of(message, "params");
    if (id.is_null()) {
      if (method == "notifications/cancelled" && params.contains("requestId")) {
        calls_.cancel(params["requestId"].dump());
      }
    } else if (!params.is_object()) {
      throw RpcError{RpcCode::invalid_params, "'params' must be an object"};
    } else if (method == "tools/call") {
      call(id, text_of(params, "name"), object_of(params, "arguments"), reply);
    } else {
      reply->add_result(id, result_of(method, params));
    }
  }

  Json result_of(const std::string& method, const Json& params) {
    if (method == "initialize") {
      return initialize(text_of(params, "protocolVersion"));
    }
    if (method == "ping") {
      return Json::object();
    }
    if (method == "tools/list") {
      return list_tools(params.value("cursor", Json()));
    }
    throw RpcError{RpcCode::method_not_found, "there is no method " + quote(method)};
  }

  Json initialize(std::string_view wanted) {
    const auto* known = std::ranges::find(revisions, wanted);
    revision_ = known != revisions.end() ? *known : revisions[0];
    return {{"protocolVersion", revision_},
            {"capabilities", {{"tools", Json::object()}}},
            {"serverInfo", {{"name", "hutch"}, {"version", service_.version}}},
            {"instructions", service_.instructions}};
  }

  [[nodiscard]] Json list_tools(const Json& cursor) const {
    if (!cursor.is_null() && cursor != Json("")) {
      throw RpcError{RpcCode::invalid_params, "there is no such cursor; the list has one page"};
    }
    Json tools = Json::array();
    std::ranges::transform(service_.tools, std::back_inserter(tools), describe);
    return {{"tools", tools}};
  }

  void call(const Json& id, const std::string& name, const Json& arguments,
            const SharedReply& reply) {
    const auto tool = std::ranges::find(service_.tools, name, &Tool::name);
    if (tool == service_.tools.end()) {
      throw RpcError{RpcCode::invalid_params, "there is no tool " + quote(name)};
    }
    if (!arguments.is_object()) {
      throw RpcError{RpcCode::invalid_params, "'arguments' must be an object"};
    }
    reply->hold();
    if (!calls_.try_add(
            {.id = id.dump(),
             .work = [tool, arguments] { return call_tool(*tool, arguments); },
             .deliver = [=](const ToolResult& result) { reply->add_result(id, encode(result)); },
             .done = [reply] { reply->release(); }})) {
      reply->release();
      throw RpcError{RpcCode::busy, "too many calls are waiting; send it again later"};
    }
  }

  void send(const Json& message) {
    const std::string line = message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    const std::scoped_lock lock(output_mutex_);
    write_all(output_, line);
  }

  const Service& service_;
  BorrowedFd output_;
  std::string_view revision_ = revisions[0];
  std::mutex output_mutex_;
  CallQueue calls_;
};

}  // namespace

void serve(const Service& service, BorrowedFd input, BorrowedFd output) {
  Server server(service, output);
  Lines lines(max_message_size);
  for (bool more = true; more;) {
    const std::string chunk = read_chunk(input);
    more = !chunk.empty();
    for (const Lines::Line& line : lines.add(more ? chunk : "\n")) {
      if (!line || !trim(*line).empty()) {
        server.receive(line);
      }
    }
  }
  server.finish();
}

}  // namespace hutch::mcp
