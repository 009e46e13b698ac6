#include "runtime/mcp/server.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <set>

#include "base/error.hpp"
#include "base/exchange.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "hutch/interrupt.hpp"
#include "runtime/mcp/call_queue.hpp"
#include "runtime/mcp/json_rpc.hpp"
#include "runtime/mcp/revisions.hpp"

namespace hutch::mcp {
namespace {

constexpr std::size_t max_batch_size = 128;
constexpr std::size_t max_subscriptions = 128;

/// The lists never change while a server runs. But the next may have another sandbox, so no cache
/// is to keep them.
Json with_cache_hints(Json result) {
  result.update({{"ttlMs", 0}, {"cacheScope", "private"}});
  return result;
}

Json subscription_meta(const Json& id) {
  return {{"io.modelcontextprotocol/subscriptionId", id}};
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
    // It may have been cancelled while the tools were made.
    throw_if_interrupted();
    return tool.call(read_arguments(tool, arguments));
  } catch (const std::exception&) {
    return {.text = current_error().message(), .failed = true};
  }
}

using SharedReply = std::shared_ptr<Reply>;

/// Adds to a result what the request's revision wants in it.
using Finisher = std::function<Json(Json)>;

void answer_later(CallQueue& queue, const Json& id, const SharedReply& reply,
                  std::function<Json()> make_result) {
  auto work = [id, reply, make_result = std::move(make_result)]() -> std::function<void()> {
    try {
      return [id, reply, result = make_result()] { reply->add_result(id, result); };
    } catch (const RpcError& error) {
      return [id, reply, error] { reply->add_error(id, error); };
    }
  };
  reply->hold();
  if (!queue.try_add(
          {.id = id.dump(), .work = std::move(work), .done = [reply] { reply->release(); }})) {
    reply->release();
    throw RpcError{RpcCode::busy, "too many calls are waiting; send it again later"};
  }
}

class Server {
 public:
  Server(const Service& service, BorrowedFd output) : service_(service), output_(output) {
    if (!service_.is_slow_to_start) {
      tools();
    }
  }

  void receive(const Lines::Line& line) {
    SharedReply reply = make_reply(false);
    try {
      if (const Json message = parse_message(line); !message.is_array()) {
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

  void finish() {
    listings_.finish();
    calls_.finish();
    for (const Json& id : subscriptions_) {
      const SharedReply reply = make_reply(false);
      reply->add_result(id, complete({{"_meta", subscription_meta(id)}}));
      reply->release();
    }
  }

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
        listings_.cancel(params["requestId"].dump());
        subscriptions_.erase(params["requestId"]);
      }
    } else if (!params.is_object()) {
      throw RpcError{RpcCode::invalid_params, "'params' must be an object"};
    } else if (is_stateless(params) && method != "initialize") {
      answer_stateless(id, method, params, reply);
    } else {
      answer_in_session(id, method, params, reply);
    }
  }

  void answer_stateless(const Json& id, const std::string& method, const Json& params,
                        const SharedReply& reply) {
    if (method == "server/discover") {
      Json result = introduction();
      result["supportedVersions"] = supported_revisions();
      reply->add_result(id, complete(with_cache_hints(result)));
    } else if (method == "tools/list") {
      list_tools(id, params, reply,
                 [this](Json result) { return complete(with_cache_hints(std::move(result))); });
    } else if (method == "tools/call") {
      call(id, params, reply, [this](Json result) { return complete(std::move(result)); });
    } else if (method == "subscriptions/listen") {
      subscribe(id, params);
    } else {
      throw RpcError{RpcCode::method_not_found, "there is no method " + quote(method)};
    }
  }

  void answer_in_session(const Json& id, const std::string& method, const Json& params,
                         const SharedReply& reply) {
    if (method == "initialize") {
      revision_ = agree_on_revision(text_of(params, "protocolVersion"));
      Json result = introduction();
      result.update({{"protocolVersion", revision_}, {"serverInfo", identity()}});
      reply->add_result(id, result);
    } else if (method == "ping") {
      reply->add_result(id, Json::object());
    } else if (method == "tools/list") {
      list_tools(id, params, reply, std::identity());
    } else if (method == "tools/call") {
      call(id, params, reply, std::identity());
    } else if (method == "server/discover" || method == "subscriptions/listen") {
      throw RpcError{RpcCode::invalid_params,
                     quote(method) + " needs a revision without a handshake in '_meta'"};
    } else {
      throw RpcError{RpcCode::method_not_found, "there is no method " + quote(method)};
    }
  }

  [[nodiscard]] Json identity() const { return {{"name", "hutch"}, {"version", service_.version}}; }

  [[nodiscard]] Json introduction() const {
    return {{"capabilities", {{"tools", Json::object()}}}, {"instructions", service_.instructions}};
  }

  /// Adds what every result has in a revision without a handshake.
  [[nodiscard]] Json complete(Json result) const {
    result["resultType"] = "complete";
    result["_meta"]["io.modelcontextprotocol/serverInfo"] = identity();
    return result;
  }

  /// We have nothing to notify of, and say so. The request stays open until one side ends it.
  void subscribe(const Json& id, const Json& params) {
    if (!params.value("notifications", Json()).is_object()) {
      throw RpcError{RpcCode::invalid_params, "'notifications' must be an object"};
    }
    if (subscriptions_.size() == max_subscriptions) {
      throw RpcError{RpcCode::busy, "there are too many subscriptions; cancel one"};
    }
    subscriptions_.insert(id);
    send({{"jsonrpc", "2.0"},
          {"method", "notifications/subscriptions/acknowledged"},
          {"params", {{"_meta", subscription_meta(id)}, {"notifications", Json::object()}}}});
  }

  /// Making them may take minutes, so the thread that reads requests never does it.
  const std::vector<Tool>& tools() {
    const std::scoped_lock lock(tools_mutex_);
    if (!has_tools_) {
      // A client that gives up on a request will send another, which needs the same image.
      const InterruptScope uninterrupted(nullptr);
      try {
        tools_ = service_.make_tools();
      } catch (const std::exception&) {
        throw RpcError{RpcCode::internal_error, current_error().message()};
      }
      has_tools_ = true;
    }
    return tools_;
  }

  const Tool& find_tool(const std::string& name) {
    const std::vector<Tool>& all = tools();
    const auto tool = std::ranges::find(all, name, &Tool::name);
    if (tool == all.end()) {
      throw RpcError{RpcCode::invalid_params, "there is no tool " + quote(name)};
    }
    return *tool;
  }

  void list_tools(const Json& id, const Json& params, const SharedReply& reply,
                  const Finisher& finish) {
    if (const Json cursor = params.value("cursor", Json());
        !cursor.is_null() && cursor != Json("")) {
      throw RpcError{RpcCode::invalid_params, "there is no such cursor; the list has one page"};
    }
    const auto list = [this, finish] {
      Json described = Json::array();
      std::ranges::transform(tools(), std::back_inserter(described), describe);
      return finish({{"tools", described}});
    };
    if (has_tools_) {
      reply->add_result(id, list());
    } else {
      answer_later(listings_, id, reply, list);
    }
  }

  void call(const Json& id, const Json& params, const SharedReply& reply, const Finisher& finish) {
    const std::string name = text_of(params, "name");
    const Json arguments = object_of(params, "arguments");
    if (has_tools_) {
      find_tool(name);
    }
    if (!arguments.is_object()) {
      throw RpcError{RpcCode::invalid_params, "'arguments' must be an object"};
    }
    answer_later(calls_, id, reply, [this, name, arguments, finish] {
      return finish(encode(call_tool(find_tool(name), arguments)));
    });
  }

  void send(const Json& message) {
    const std::string line = message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    const std::scoped_lock lock(output_mutex_);
    write_all(output_, line);
  }

  const Service& service_;
  BorrowedFd output_;
  std::mutex tools_mutex_;
  std::atomic<bool> has_tools_ = false;
  std::vector<Tool> tools_;
  /// The one that `initialize` chose, if any.
  std::string_view revision_;
  /// The ids of the open `subscriptions/listen` requests.
  std::set<Json> subscriptions_;
  std::mutex output_mutex_;
  CallQueue calls_;
  /// Requests for the list that came before the tools were made. They must not wait for a call.
  CallQueue listings_;
};

}  // namespace

void serve(const Service& service, BorrowedFd input, BorrowedFd output) {
  Server server(service, output);
  Lines lines;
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
