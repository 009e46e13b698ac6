#include "runtime/interpreter/messages.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace hutch::interpreter {
namespace {

using Fields = std::vector<std::string_view>;

constexpr std::size_t longest_head = 512;
constexpr std::size_t longest_ending = 256;

[[noreturn]] void refuse_message() {
  fail(ErrorCode::failed, "it sent a malformed message");
}

std::uint64_t to_number(std::string_view text) {
  const auto number = parse_integer<std::uint64_t>(text);
  if (!number) {
    refuse_message();
  }
  return *number;
}

/// The fields are the text, and then a media type and its data in turn.
CellOutput to_value(CellOutput::Kind kind, const Fields& fields) {
  CellOutput value{kind, std::string(fields[0])};
  for (std::size_t at = 1; at < fields.size(); at += 2) {
    if (fields[at].size() > longest_head || printable(fields[at]) != fields[at]) {
      refuse_message();
    }
    value.data.emplace(fields[at], fields[at + 1]);
  }
  return value;
}

CellResult::Status to_status(std::string_view name) {
  using enum CellResult::Status;
  for (const CellResult::Status status : {ok, error, interrupted, died}) {
    if (name == name_of(status)) {
      return status;
    }
  }
  refuse_message();
}

Message to_message(std::string_view kind, const Fields& fields) {
  using Kind = CellOutput::Kind;
  if ((kind == "out" || kind == "err") && fields.size() == 1) {
    return CellOutput{kind == "out" ? Kind::out : Kind::err, std::string(fields[0])};
  }
  if ((kind == "display" || kind == "result") && fields.size() % 2 == 1) {
    return to_value(kind == "display" ? Kind::display : Kind::result, fields);
  }
  if (kind == "error" && fields.size() == 3) {
    return CellOutput{.kind = Kind::error,
                      .text = std::string(fields[0]),
                      .error_name = std::string(fields[1]),
                      .error_value = std::string(fields[2])};
  }
  if (kind == "begun" && fields.size() == 1) {
    return Begun{fields[0] == "restarted"};
  }
  if (kind == "omitted" && fields.size() == 2) {
    return Omitted{to_number(fields[0]), to_number(fields[1])};
  }
  if (kind == "end" && fields.size() == 2) {
    return Ended{to_status(fields[0]), printable(fields[1].substr(0, longest_ending))};
  }
  refuse_message();
}

}  // namespace

std::string cell_request(const std::string& id, const std::string& code) {
  return fmt::format("\n[\"{}\",{}]\n", id, Json(code).dump());
}

void AnswerReader::add(std::string_view bytes) {
  buffer_.erase(0, std::exchange(used_, 0));
  buffer_ += bytes;
  if (id_.empty()) {
    return;
  }
  if (const std::size_t at = buffer_.find(id_); at != std::string::npos) {
    used_ = at + std::exchange(id_, "").size();
  } else {
    used_ = buffer_.size() - std::min(buffer_.size(), id_.size());
  }
}

std::optional<Message> AnswerReader::next() {
  if (!id_.empty()) {
    return std::nullopt;
  }
  const std::string_view unread = std::string_view(buffer_).substr(used_);
  const Cut head = cut(unread.substr(0, longest_head), '\n');
  if (!head.after) {
    if (unread.size() >= longest_head) {
      refuse_message();
    }
    return std::nullopt;
  }
  const Fields words = split(head.before, ' ');
  const std::string_view body = unread.substr(head.before.size() + 1);
  Fields fields;
  std::size_t total = 0;
  for (const std::string_view word : std::span(words).subspan(1)) {
    const std::uint64_t size = to_number(word);
    if (size > largest_message - total) {
      refuse_message();
    }
    fields.push_back(body.substr(std::min(total, body.size()), size));
    total += size;
  }
  if (total > body.size()) {
    return std::nullopt;
  }
  used_ += head.before.size() + 1 + total;
  return to_message(words[0], fields);
}

}  // namespace hutch::interpreter
