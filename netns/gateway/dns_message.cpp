#include "netns/gateway/dns_message.hpp"

#include "base/text.hpp"
#include "netns/policy/host_rule.hpp"
#include "netns/wire.hpp"

namespace hutch::netns::dns {
namespace {

constexpr std::size_t header_size = 12;
constexpr std::size_t longest_label = 63;
constexpr std::size_t longest_name = 255;
constexpr unsigned class_internet = 1;
constexpr unsigned seconds_to_live = 60;

namespace flag {
constexpr unsigned reply = 0x8000;
constexpr unsigned opcode = 0x7800;
constexpr unsigned truncated = 0x0200;
constexpr unsigned recursion_desired = 0x0100;
constexpr unsigned recursion_available = 0x0080;
}  // namespace flag

std::optional<std::string> read_name(WireReader& reader) {
  std::string name;
  bool has_dot_in_label = false;
  for (std::string_view label = reader.counted(1); !label.empty(); label = reader.counted(1)) {
    name.append(label) += '.';
    // This also refuses a compression pointer, which cannot be valid in the first name.
    if (label.size() > longest_label || name.size() >= longest_name) {
      fail(ErrorCode::invalid_argument, "a name is too long");
    }
    has_dot_in_label |= label.find('.') != std::string_view::npos;
  }
  try {
    return has_dot_in_label ? std::nullopt : std::optional(normal_name(name));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string begin_reply(const Query& query, std::uint64_t flags, std::size_t answers) {
  WireReader asked(query.echo);
  std::string reply(asked.bytes(2));
  flags |= flag::reply | flag::recursion_available | (asked.number(2) & flag::recursion_desired);
  reply += wire_number(flags, 2) + wire_number(1, 2) + wire_number(answers, 2) + wire_number(0, 4);
  return reply + query.echo.substr(header_size);
}

}  // namespace

std::string Query::question() const {
  // Lowering the case of the question also changes some types, so the type is added again.
  return to_lower(echo.substr(header_size)) + wire_number(type, 2);
}

std::optional<Query> parse_query(std::string_view message) {
  try {
    WireReader reader(message);
    reader.bytes(2);
    if ((reader.number(2) & (flag::reply | flag::opcode)) != 0 || reader.number(2) != 1) {
      return std::nullopt;
    }
    reader.bytes(6);
    Query query{.name = read_name(reader), .type = static_cast<std::uint16_t>(reader.number(2))};
    if (reader.number(2) != class_internet) {
      return std::nullopt;
    }
    query.echo = message.substr(0, message.size() - reader.left());
    return query;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string make_reply(const Query& query, Outcome outcome, std::span<const Ip> addresses) {
  constexpr unsigned pointer_to_question = 0xc000 | header_size;
  std::string reply = begin_reply(query, static_cast<unsigned>(outcome), addresses.size());
  for (const Ip& address : addresses) {
    reply += wire_number(pointer_to_question, 2) + wire_number(type_a, 2) +
             wire_number(class_internet, 2) + wire_number(seconds_to_live, 4) +
             wire_number(address.bytes().size(), 2) + address.bytes();
  }
  return reply;
}

std::string make_truncated_reply(const Query& query) {
  return begin_reply(query, flag::truncated, 0);
}

std::string adopt_reply(const Query& query, std::string reply) {
  if (reply.size() < query.echo.size()) {
    return make_reply(query, Outcome::failed);
  }
  // The client checks its id, and perhaps the case of each letter in its question.
  const std::string question = query.echo.substr(header_size);
  return reply.replace(0, 2, query.echo, 0, 2).replace(header_size, question.size(), question);
}

}  // namespace hutch::netns::dns
