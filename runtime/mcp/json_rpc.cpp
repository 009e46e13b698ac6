#include "runtime/mcp/json_rpc.hpp"

#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"

namespace hutch::mcp {
namespace {

constexpr std::size_t max_message_size = 32 << 20;
/// Copying a JSON value is recursive, so deep nesting could overflow the stack.
constexpr int max_depth = 64;

}  // namespace

std::vector<Lines::Line> Lines::add(std::string_view chunk) {
  std::vector<Line> complete;
  while (true) {
    const auto [part, rest] = cut(chunk, '\n');
    if (partial_ && partial_->append(part).size() > max_message_size) {
      partial_.reset();
    }
    if (!rest) {
      return complete;
    }
    complete.push_back(std::exchange(partial_, ""));
    chunk = *rest;
  }
}

Json parse_message(const Lines::Line& line) {
  if (!line) {
    throw RpcError{RpcCode::invalid_request, "a message may have " + format_size(max_message_size)};
  }
  // With a callback, the library takes quadratic time to keep a list of objects. So this pass keeps
  // nothing, and a second one makes the value.
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > max_depth) {
      throw RpcError{RpcCode::invalid_request, "the message is nested too deeply"};
    }
    return false;
  };
  // The parser takes a NUL for the end of the text.
  if (try_parse_json(*line, limit_depth).is_discarded() || line->find('\0') != std::string::npos) {
    throw RpcError{RpcCode::parse_error, "the line is not JSON in UTF-8"};
  }
  return parse_json(*line);
}

Json id_of(const Json& message) {
  const Json id = message.is_object() ? message.value("id", Json()) : Json();
  return id.is_string() || id.is_number() ? id : Json();
}

Json id_despite_surrogates(const Lines::Line& line) {
  std::string text = line.value_or("");
  for (std::size_t at = 0; (at = text.find("\\u", at)) != std::string::npos; at += 2) {
    if (text[at + 2] == 'd' || text[at + 2] == 'D') {
      text[at + 2] = '0';
    }
  }
  try {
    return id_of(parse_message(text));
  } catch (const RpcError&) {
    return {};
  }
}

void Reply::add_error(const Json& id, const RpcError& error) {
  Json encoded = {{"code", error.code}, {"message", error.message}};
  if (!error.data.is_null()) {
    encoded["data"] = error.data;
  }
  add(id, "error", encoded);
}

void Reply::release() {
  if (--holds_ == 0 && !responses_.empty()) {
    send_(is_batch_ ? responses_ : responses_.front());
  }
}

void Reply::add(const Json& id, const char* key, const Json& value) {
  const std::scoped_lock lock(mutex_);
  responses_.push_back({{"jsonrpc", "2.0"}, {"id", id}, {key, value}});
}

}  // namespace hutch::mcp
