#include "runtime/agent/mcp/server.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/agent/mcp/call_queue.hpp"
#include "runtime/agent/mcp/lines.hpp"
#include "runtime/agent/mcp/schema.hpp"
#include "runtime/sandbox/exchange.hpp"

namespace hutch::mcp {
namespace {

/// The newest first.
constexpr std::array<std::string_view, 4> revisions = {"2025-11-25", "2025-06-18", "2025-03-26",
                                                       "2024-11-05"};
constexpr std::size_t longest_message = 32 << 20;
/// Copying a value recurses.
constexpr int deepest_nesting = 64;

enum class Fault {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  busy = -32000
};

/// Thrown, and sent as a JSON-RPC error.
struct Refusal {
  Fault code;
  std::string message;
};

Json parse(const Lines::Line& line) {
  if (!line) {
    throw Refusal{Fault::invalid_request, "a message may have " + format_size(longest_message)};
  }
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > deepest_nesting) {
      throw Refusal{Fault::invalid_request, "the message is nested too deeply"};
    }
    return true;
  };
  Json message = Json::parse(*line, limit_depth, false);
  // The parser takes a NUL for the end of the text.
  if (message.is_discarded() || line->find('\0') != std::string::npos) {
    throw Refusal{Fault::parse_error, "the line is not JSON in UTF-8"};
  }
  if (!message.is_object()) {
    throw Refusal{Fault::invalid_request, "expected one JSON-RPC object; there are no batches"};
  }
  return message;
}

std::string text_of(const Json& params, const char* key) {
  const Json value = params.value(key, Json());
  if (!value.is_string()) {
    throw Refusal{Fault::invalid_params, fmt::format("'{}' must be a string", key)};
  }
  return value;
}

/// The model can act on a failed answer, but never sees a JSON-RPC error.
Answer answer_of(const Tool& tool, const Json& arguments) {
  try {
    return tool.call(read_arguments(tool, arguments));
  } catch (const std::exception&) {
    return {.text = current_error().message(), .failed = true};
  }
}

class Server {
 public:
  Server(const Service& service, BorrowedFd output) : service_(service), output_(output) {}

  void receive(const Lines::Line& line) {
    Json id;
    try {
      const Json message = parse(line);
      if (const Json given = message.value("id", Json()); given.is_string() || given.is_number()) {
        id = given;
      }
      dispatch(message, id);
    } catch (const Refusal& refusal) {
      send(id, "error", {{"code", refusal.code}, {"message", refusal.message}});
    }
  }

  void finish() { calls_.finish(); }

 private:
  void dispatch(const Json& message, const Json& id) {
    const Json method = message.value("method", Json());
    if (method.is_null() && (message.contains("result") || message.contains("error"))) {
      return;  // We asked nothing, and an answer to an answer might never end.
    }
    if (message.value("jsonrpc", Json()) != "2.0" || !method.is_string() ||
        (message.contains("id") && id.is_null())) {
      throw Refusal{Fault::invalid_request,
                    "expected 'jsonrpc' 2.0, a 'method', and a string or number as 'id'"};
    }
    const Json params = message.value("params", Json::object());
    if (id.is_null()) {
      if (method == "notifications/cancelled" && params.contains("requestId")) {
        calls_.cancel(params["requestId"].dump());
      }
    } else if (params.is_object()) {
      respond(id, method, params);
    } else {
      throw Refusal{Fault::invalid_params, "'params' must be an object"};
    }
  }

  void respond(const Json& id, const std::string& method, const Json& params) {
    if (method == "initialize") {
      send(id, "result", introduce(text_of(params, "protocolVersion")));
    } else if (method == "ping") {
      send(id, "result", Json::object());
    } else if (method == "tools/list") {
      Json tools = Json::array();
      std::ranges::transform(service_.tools, std::back_inserter(tools), describe);
      send(id, "result", {{"tools", tools}});
    } else if (method == "tools/call") {
      call(id, text_of(params, "name"), params.value("arguments", Json::object()));
    } else {
      throw Refusal{Fault::method_not_found, "there is no method " + quote(method)};
    }
  }

  [[nodiscard]] Json introduce(std::string_view wanted) const {
    return {{"protocolVersion", std::ranges::count(revisions, wanted) > 0 ? wanted : revisions[0]},
            {"capabilities", {{"tools", Json::object()}}},
            {"serverInfo", {{"name", "hutch"}, {"version", service_.version}}},
            {"instructions", service_.instructions}};
  }

  void call(const Json& id, const std::string& name, const Json& arguments) {
    const auto tool = std::ranges::find(service_.tools, name, &Tool::name);
    if (tool == service_.tools.end()) {
      throw Refusal{Fault::invalid_params, "there is no tool " + quote(name)};
    }
    if (!arguments.is_object()) {
      throw Refusal{Fault::invalid_params, "'arguments' must be an object"};
    }
    if (!calls_.try_add(
            {.id = id.dump(),
             .work = [tool, arguments] { return answer_of(*tool, arguments); },
             .deliver = [this,
                         id](const Answer& answer) { send(id, "result", encode(answer)); }})) {
      throw Refusal{Fault::busy, "too many calls are waiting; send it again later"};
    }
  }

  void send(const Json& id, const char* key, const Json& value) {
    const Json message = {{"jsonrpc", "2.0"}, {"id", id}, {key, value}};
    const std::string line = message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    const std::scoped_lock lock(output_mutex_);
    write_all(output_, line);
  }

  const Service& service_;
  BorrowedFd output_;
  std::mutex output_mutex_;
  CallQueue calls_;
};

}  // namespace

void serve(const Service& service, BorrowedFd input, BorrowedFd output) {
  Server server(service, output);
  Lines lines(longest_message);
  for (bool more = true; more;) {
    const std::string chunk = sandbox::read_chunk(input);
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
