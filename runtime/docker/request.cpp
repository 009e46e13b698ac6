#include "runtime/docker/request.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <future>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/url.hpp"

namespace hutch::docker {
namespace {

bool is_deeper_than(const Json& value, int levels) {
  return value.is_structured() &&
         (levels == 0 || std::ranges::any_of(value, [&](const Json& member) {
            return is_deeper_than(member, levels - 1);
          }));
}

void check_json_size(std::size_t size) {
  if (size > largest_json) {
    fail(ErrorCode::invalid_argument, "the JSON is larger than the limit of {}",
         format_size(largest_json));
  }
}

std::string decode_form_text(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return percent_decode(spaced);
}

/// Removes a prefix such as "/v1.44" from `path`.
std::optional<ApiVersion> take_version(std::string& path) {
  const std::size_t end = path.find_first_not_of("0123456789.", 2);
  if (!path.starts_with("/v") || end == 2 || end == std::string::npos || path[end] != '/') {
    return std::nullopt;
  }
  const std::string text = path.substr(2, end - 2);
  const Cut parts = cut(text, '.');
  const auto first = parse_integer<int>(parts.before);
  const auto second = parse_integer<int>(parts.after.value_or(""));
  if (!first || !second) {
    fail(ErrorCode::invalid_argument, "{} is not a version of the API", quote(text));
  }
  path.erase(0, end);
  return ApiVersion{*first, *second};
}

/// Takes ["VALUE"] or {"VALUE": true}.
std::vector<std::string> filter_values(const std::string& key, const Json& given) {
  std::vector<std::string> values;
  for (const auto& item : given.items()) {
    if (given.is_object() && item.value().is_boolean()) {
      values.push_back(item.key());
    } else if (given.is_array() && item.value().is_string()) {
      values.push_back(item.value());
    } else {
      fail(ErrorCode::invalid_argument, "the filter {} must be a list of texts", quote(key));
    }
  }
  return values;
}

}  // namespace

std::string ApiVersion::text() const {
  return fmt::format("{}.{}", first, second);
}

Json parse_client_json(std::string_view text) {
  check_json_size(text.size());
  // The parser and the destructor do not recurse, so the depth can be checked afterwards.
  Json value = try_parse_json(text);
  if (value.is_discarded()) {
    fail(ErrorCode::invalid_argument, "invalid JSON");
  }
  if (is_deeper_than(value, deepest_json)) {
    fail(ErrorCode::invalid_argument, "the JSON is deeper than the limit of {}", deepest_json);
  }
  return value;
}

Request::Request(std::string method, std::string_view target, Fields headers, BodySource body)
    : method_(std::move(method)), headers_(std::move(headers)), body_(std::move(body)) {
  const Cut parts = cut(target, '?');
  path_ = percent_decode(parts.before);
  in_context("the path", [this] { check_text(path_); });
  version_ = take_version(path_).value_or(newest_version);
  for (const std::string_view parameter : split(parts.after.value_or(""), '&')) {
    const Cut pair = cut(parameter, '=');
    if (!pair.after.value_or("").empty()) {
      const auto& added =
          query_.emplace_back(decode_form_text(pair.before), decode_form_text(*pair.after));
      in_context("the query", [&] { check_text(added.first + added.second); });
    }
  }
}

std::string Request::header(std::string_view name) const {
  const std::string wanted = to_lower(name);
  const auto found = std::ranges::find_if(
      headers_, [&](const auto& field) { return to_lower(field.first) == wanted; });
  return found != headers_.end() ? found->second : "";
}

std::string Request::text(std::string_view name) const {
  const auto found = std::ranges::find(query_, name, &Fields::value_type::first);
  return found != query_.end() ? found->second : "";
}

std::vector<std::string> Request::texts(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : query_) {
    if (key == name) {
      values.push_back(value);
    }
  }
  return values;
}

bool Request::flag(std::string_view name, bool fallback) const {
  const std::string value = to_lower(trim(text(name)));
  return value.empty() ? fallback
                       : value != "0" && value != "no" && value != "false" && value != "none";
}

std::optional<std::int64_t> Request::integer(std::string_view name) const {
  const std::string value = text(name);
  const auto number = parse_integer<std::int64_t>(value);
  if (!number && !value.empty()) {
    fail(ErrorCode::invalid_argument, "{} must be a whole number, not {}", name, quote(value));
  }
  return number;
}

std::optional<Timestamp> Request::time(std::string_view name) const {
  const std::string value = text(name);
  const Timestamp time =
      value.empty() ? Timestamp() : in_context(name, [&] { return parse_timestamp(value); });
  return time != Timestamp() ? std::optional(time) : std::nullopt;
}

view::Filters Request::filters(view::Filters accepted) const {
  const std::string given = text("filters");
  const Json all =
      given.empty() ? Json() : in_context("filters", [&] { return parse_client_json(given); });
  if (!all.is_object() && !all.is_null()) {
    fail(ErrorCode::invalid_argument, "filters must be a JSON object");
  }
  for (const auto& item : all.items()) {
    if (std::ranges::count(accepted.keys(), item.key()) == 0) {
      fail(ErrorCode::invalid_argument, "invalid filter {}", quote(item.key()));
    }
    for (const std::string& value : filter_values(item.key(), item.value())) {
      accepted.add(fmt::format("{}={}", item.key(), value));
    }
  }
  return accepted;
}

Json Request::json() {
  std::string body;
  for (std::string_view piece = read(); !piece.empty(); piece = read()) {
    check_json_size(body.size() + piece.size());
    body += piece;
  }
  Json value = trim(body).empty() ? Json() : parse_client_json(body);
  if (!value.is_object() && !value.is_null()) {
    fail(ErrorCode::invalid_argument, "the body must be a JSON object");
  }
  return value.is_null() ? Json::object() : std::move(value);
}

void Request::read_through(const std::function<void(BorrowedFd)>& consume) {
  // The first read may tell the client to go on, and that must not mix with the handler's answer.
  const std::string_view first = read();
  std::pair<Fd, Fd> ends = make_socket_pair(SOCK_STREAM);
  // The feeder reads this only after the whole body. If it closes its end before, the kernel gives
  // the consumer a reset, which cannot pass for the end of an archive.
  send_all(ends.second, "!");
  std::future<void> feeder = std::async(std::launch::async, [&] {
    const Fd sink = std::move(ends.first);
    const InterruptCheck has_no_reader = HangUpCheck{sink};
    exchange_interrupt_check(&has_no_reader);
    try {
      for (std::string_view piece = first; !piece.empty(); piece = read()) {
        send_all(sink, piece);
      }
      std::array<char, 1> mark;
      read_some(sink, mark);
    } catch (const Error&) {
      if (!has_no_reader()) {
        throw;
      }
    }
  });
  try {
    consume(Fd(std::move(ends.second)));
  } catch (const std::exception&) {
    feeder.get();  // An error of the body is the cause of whatever followed.
    throw;
  }
  feeder.get();
}

}  // namespace hutch::docker
