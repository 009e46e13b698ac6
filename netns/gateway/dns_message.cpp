#include "netns/gateway/dns_message.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "netns/policy/host_rule.hpp"
#include "netns/wire.hpp"

namespace hutch::netns::dns {
namespace {

constexpr std::size_t header_size = 12;
constexpr std::size_t longest_label = 63;
constexpr std::size_t longest_name = 255;
constexpr unsigned class_internet = 1;
constexpr unsigned pointer_to_question = 0xc000 | header_size;

namespace flag {
constexpr unsigned reply = 0x8000;
constexpr unsigned opcode = 0x7800;
constexpr unsigned truncated = 0x0200;
constexpr unsigned recursion_desired = 0x0100;
constexpr unsigned recursion_available = 0x0080;
}  // namespace flag

/// Returns an empty string for a name that its text would not stand for.
std::string read_name(WireReader& reader) {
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
  return has_dot_in_label || name.empty() ? "" : to_lower(name.substr(0, name.size() - 1));
}

std::optional<std::string> as_host_name(std::string_view text) {
  try {
    return normal_name(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// A name ends with an empty label or a compression pointer.
void skip_name(WireReader& reader) {
  for (std::uint64_t size = reader.number(1); size != 0; size = reader.number(1)) {
    if (size > longest_label) {
      reader.bytes(1);
      return;
    }
    reader.bytes(size);
  }
}

/// Calls `visit(type, data)` for each answer, and returns the offset at which they end.
std::size_t read_answers(std::string_view reply, const auto& visit) {
  WireReader reader(reply);
  reader.bytes(4);
  std::uint64_t questions = reader.number(2);
  std::uint64_t answers = reader.number(2);
  reader.bytes(4);
  for (; questions > 0; --questions) {
    skip_name(reader);
    reader.bytes(4);
  }
  for (; answers > 0; --answers) {
    skip_name(reader);
    const std::uint64_t type = reader.number(2);
    reader.bytes(6);
    visit(type, reader.counted(2));
  }
  return reply.size() - reader.left();
}

std::string make_answer(std::uint16_t type, std::uint32_t seconds_to_live,
                        const std::string& data) {
  return wire_number(pointer_to_question, 2) + wire_number(type, 2) +
         wire_number(class_internet, 2) + wire_number(seconds_to_live, 4) +
         wire_number(data.size(), 2) + data;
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
    Query query{.text = read_name(reader)};
    query.name = as_host_name(query.text);
    query.type = static_cast<std::uint16_t>(reader.number(2));
    if (reader.number(2) != class_internet) {
      return std::nullopt;
    }
    query.echo = message.substr(0, message.size() - reader.left());
    return query;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string make_reply(const Query& query, Outcome outcome, std::span<const Ip> addresses,
                       std::uint32_t seconds_to_live) {
  std::string reply = begin_reply(query, static_cast<unsigned>(outcome), addresses.size());
  for (const Ip& address : addresses) {
    reply += make_answer(type_a, seconds_to_live, address.bytes());
  }
  return reply;
}

std::string make_pointer_reply(const Query& query, std::string_view name,
                               std::uint32_t seconds_to_live) {
  return begin_reply(query, 0, 1) +
         make_answer(type_ptr, seconds_to_live, encode_name(name).value());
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

std::optional<std::string> encode_name(std::string_view name) {
  std::string encoded;
  for (const std::string_view label : split(name, '.')) {
    if (label.empty() || label.size() > longest_label) {
      return std::nullopt;
    }
    encoded.append(wire_number(label.size(), 1)).append(label);
  }
  return encoded.size() < longest_name ? std::optional(encoded + '\0') : std::nullopt;
}

std::optional<Ip> address_of_reverse_name(std::string_view name) {
  constexpr std::string_view suffix = ".in-addr.arpa";
  if (!name.ends_with(suffix) || name.find(':') != std::string_view::npos) {
    return std::nullopt;
  }
  const auto reversed = Ip::try_parse(name.substr(0, name.size() - suffix.size()));
  if (!reversed) {
    return std::nullopt;
  }
  std::string bytes = reversed->bytes();
  std::ranges::reverse(bytes);
  return Ip::from_bytes(bytes);
}

std::optional<std::string> host_of_service_name(std::string_view name) {
  // With any label, a query could carry text of the sandbox's choosing. HTTP is left out, since apt
  // asks for it, and would then try hosts that are not allowed before the one that is.
  for (const std::string_view service :
       {"_mongodb._tcp.", "_ldap._tcp.", "_kerberos._tcp.", "_kerberos._udp.", "_imaps._tcp.",
        "_submission._tcp.", "_submissions._tcp.", "_sip._tcp.", "_sips._tcp.",
        "_xmpp-client._tcp."}) {
    if (name.starts_with(service)) {
      return std::string(name.substr(service.size()));
    }
  }
  return std::nullopt;
}

bool may_hold_addresses(std::uint16_t type) {
  constexpr std::uint16_t type_svcb = 64;
  constexpr std::uint16_t type_https = 65;
  // These stand for several types, as ANY and a zone transfer do.
  const bool is_meta_type = type >= 128 && type <= 255;
  return type == type_a || type == type_aaaa || type == type_svcb || type == type_https ||
         is_meta_type;
}

std::string keep_only_answers(std::string_view reply) {
  constexpr std::size_t counts_size = 4;
  std::string kept(reply.substr(0, read_answers(reply, [](auto /*type*/, auto /*data*/) {})));
  return kept.replace(header_size - counts_size, counts_size, counts_size, '\0');
}

std::vector<Ip> read_addresses(std::string_view reply) {
  std::vector<Ip> addresses;
  read_answers(reply, [&](std::uint64_t type, std::string_view data) {
    if ((type == type_a && data.size() == 4) || (type == type_aaaa && data.size() == 16)) {
      addresses.push_back(Ip::from_bytes(data));
    }
  });
  return addresses;
}

}  // namespace hutch::netns::dns
