#include "netns/gateway/http/relay.hpp"
#include "netns/wire.hpp"

namespace hutch::netns::http {
namespace {

constexpr unsigned final_bit = 0x80;
constexpr unsigned extension_bits = 0x70;
constexpr unsigned control_bit = 0x08;
constexpr unsigned opcode_bits = 0x0f;
constexpr unsigned continuation = 0;

constexpr std::size_t longest_short_payload = 125;
constexpr unsigned length_in_two_bytes = 126;
constexpr unsigned length_in_eight_bytes = 127;
/// A larger frame goes on in fragments.
constexpr std::uint64_t largest_piece = 256 << 10;

std::uint64_t read_number(Stream& stream, std::size_t width) {
  return WireReader(stream.read_exactly(width)).number(width);
}

std::uint64_t read_length(Stream& server) {
  const std::uint64_t length = read_number(server, 1);
  if (length > length_in_eight_bytes) {
    fail(ErrorCode::failed, "the server has scrambled a WebSocket frame, as only a client may");
  }
  return length <= longest_short_payload
             ? length
             : read_number(server, length == length_in_two_bytes ? 2 : 8);
}

void write_frame(Stream& client, std::uint64_t first_byte, const std::string& payload) {
  std::string length = wire_number(payload.size(), 1);
  if (payload.size() > 0xffff) {
    length = wire_number(length_in_eight_bytes, 1) + wire_number(payload.size(), 8);
  } else if (payload.size() > longest_short_payload) {
    length = wire_number(length_in_two_bytes, 1) + wire_number(payload.size(), 2);
  }
  client.write(wire_number(first_byte, 1) + length + payload);
}

}  // namespace

void pump_masked_frames(Stream& server, Stream& client, const Replacements& masks) {
  Replacer message(masks);
  for (std::string bytes = server.read(); !bytes.empty(); bytes = server.read()) {
    server.unread(bytes);
    const std::uint64_t first_byte = read_number(server, 1);
    std::uint64_t left = read_length(server);
    const bool is_control = (first_byte & control_bit) != 0;
    if ((first_byte & extension_bits) != 0 || (is_control && left > longest_short_payload)) {
      fail(ErrorCode::failed, "a WebSocket frame uses an extension that was not offered");
    }
    if (is_control) {
      const std::string payload = replace_in(server.read_exactly(left), masks);
      write_frame(client, first_byte, payload.substr(0, longest_short_payload));
      continue;
    }
    std::uint64_t opcode = first_byte & opcode_bits;
    do {
      const std::string piece = server.read_exactly(std::min(left, largest_piece));
      left -= piece.size();
      const bool is_last = left == 0 && (first_byte & final_bit) != 0;
      write_frame(client, std::exchange(opcode, continuation) | (is_last ? final_bit : 0),
                  is_last ? message.finish(piece) : message.feed(piece));
    } while (left > 0);
  }
  client.finish();
}

}  // namespace hutch::netns::http
