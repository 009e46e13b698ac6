#include "netns/gateway/http/forwarding.hpp"

#include <algorithm>
#include <array>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "netns/gateway/http/buffered_body.hpp"
#include "netns/gateway/http/grpc.hpp"

namespace hutch::netns::http {
namespace {

using Codings = std::vector<std::string>;

constexpr unsigned partial_content = 206;

/// Decodes a body and replaces in it, in the way that its type needs.
class BodyEditor {
 public:
  BodyEditor(const Head& head, const Codings& codings, const Replacements& replacements, Sink sink)
      : decoder_(codings), replacer_(replacements), sink_(std::move(sink)) {
    if (is_grpc(head)) {
      grpc_.emplace(head, replacements);
    }
  }

  void feed(std::string_view piece) {
    decoder_.feed(piece, [this](std::string_view decoded) {
      grpc_ ? grpc_->feed(decoded, sink_) : replacer_.feed(decoded, sink_);
    });
  }

  void finish() {
    decoder_.finish();
    grpc_ ? grpc_->finish() : sink_(replacer_.finish());
  }

 private:
  Decoder decoder_;
  Replacer replacer_;
  std::optional<GrpcReplacer> grpc_;
  Sink sink_;
};

Sink body_of(MessageSink& peer) {
  return [&peer](std::string_view piece) { peer.write(piece); };
}

/// Returns the head for a body that has been through a `BodyEditor`.
Head edited(Head head, const Codings& undone) {
  if (!undone.empty()) {
    head.erase("content-encoding");
  }
  if (head.framing == Framing::length) {
    head.framing = Framing::chunks;
  }
  return head;
}

// Each of these sends the head and the body, and returns the trailers.

Fields send_unchanged(MessageSource& message, const Head& head, MessageSink& peer) {
  peer.begin(head);
  return message.read_body(body_of(peer));
}

Fields send_edited(MessageSource& message, const Head& head, const Codings& codings,
                   const Replacements& replacements, MessageSink& peer) {
  BodyEditor editor(head, codings, replacements, body_of(peer));
  peer.begin(edited(head, codings));
  Fields trailers = message.read_body([&](std::string_view piece) { editor.feed(piece); });
  editor.finish();
  return trailers;
}

/// Many servers want a length, which is known only once every placeholder has been seen.
Fields send_counted(MessageSource& request, Head head, const Replacements& in_body,
                    MessageSink& server) {
  BufferedBody body(head.length);
  if (!body.has_room()) {
    return send_edited(request, head, {}, in_body, server);
  }
  Fields trailers = request.read_body([&](std::string_view piece) { body.append(piece); });
  const auto replay = [&](const Sink& sink) {
    BodyEditor editor(head, {}, in_body, sink);
    body.replay([&](std::string_view piece) { editor.feed(piece); });
    editor.finish();
  };
  head.length = 0;
  replay([&](std::string_view piece) { head.length += piece.size(); });
  server.begin(head);
  replay(body_of(server));
  return trailers;
}

/// A compressed body may be a file with a checksum, so it is decoded only if it holds a secret.
Fields send_scanned(MessageSource& response, const Head& head, const Codings& codings,
                    const Replacements& masks, MessageSink& client) {
  SecretScanner scanner(codings, masks);
  std::optional<BodyEditor> editor;
  bool has_begun = false;
  const auto pass_on = [&](std::string_view bytes) {
    if (!std::exchange(has_begun, true)) {
      client.begin(head);
    }
    client.write(bytes);
  };
  Fields trailers = response.read_body([&](std::string_view piece) {
    if (editor) {
      return editor->feed(piece);
    }
    scanner.feed(piece);
    if (scanner.has_found()) {
      if (has_begun) {
        fail(ErrorCode::failed, "a compressed response shows a secret too late to be masked");
      }
      if (head.status == partial_content) {
        fail(ErrorCode::failed, "a compressed range shows a secret; ask without Range");
      }
      client.begin(edited(head, codings));
      editor.emplace(head, codings, masks, body_of(client)).feed(scanner.take_all());
    } else if (const std::string safe = scanner.take_safe_bytes(); !safe.empty()) {
      pass_on(safe);
    }
  });
  editor ? editor->finish() : pass_on(scanner.take_all());
  return trailers;
}

bool is_archive(const Head& response, std::string_view path) {
  const std::string type = join(response.items_of("content-type"), ",");
  const auto is_in_type = [&](const char* word) { return type.find(word) != std::string::npos; };
  const auto ends_path = [&](const char* suffix) { return path.ends_with(suffix); };
  return std::ranges::any_of(std::array{"zip", "-tar", "zstd", "octet-stream"}, is_in_type) ||
         std::ranges::any_of(std::array{".gz", ".tgz", ".br", ".zst"}, ends_path);
}

/// Such a body may be an event stream, which must not be buffered. No checksum depends on its
/// compressed bytes, and the client has said that it decodes them.
bool is_compressed_on_the_fly(const Head& response, const Codings& codings, const Masking& asked) {
  const auto is_accepted = [&](const std::string& coding) {
    return std::ranges::count(asked.accepted_codings, coding) > 0;
  };
  return response.framing != Framing::length && std::ranges::all_of(codings, is_accepted) &&
         !is_archive(response, asked.path);
}

bool is_range_of_everything(const Head& response) {
  const std::string range = join(response.items_of("content-range"), ",");
  const auto size = parse_integer<std::uint64_t>(cut(range, '/').after.value_or(""));
  return size && range == fmt::format("bytes 0-{}/{}", *size - 1, *size);
}

Fields masked(Fields fields, const Replacements& masks) {
  for (Head::Field& field : fields) {
    // gRPC keeps binary metadata, such as the details of an error, in base64.
    const auto binary = field.name.ends_with("-bin") ? from_base64(field.value) : std::nullopt;
    if (binary && holds_any(*binary, masks)) {
      field.value = to_base64(replace_in_protobuf(*binary, masks));
    }
    field = {replace_in(field.name, masks), replace_in(field.value, masks)};
  }
  return fields;
}

Fields send_masked(MessageSource& response, const Head& head, const Masking& masking,
                   MessageSink& client) {
  if (head.framing == Framing::no_body) {
    return send_unchanged(response, head, client);
  }
  Codings codings = head.items_of("content-encoding");
  std::erase(codings, "identity");
  if (head.status == partial_content && !codings.empty()) {
    // We cannot decode a part by itself, and the client could put the parts together.
    if (!is_range_of_everything(head)) {
      fail(ErrorCode::unsupported,
           "a part of a compressed response cannot be searched for secrets; ask without Range");
    }
    return send_scanned(response, head, codings, masking.masks, client);
  }
  return codings.empty() || is_compressed_on_the_fly(head, codings, masking)
             ? send_edited(response, head, codings, masking.masks, client)
             : send_scanned(response, head, codings, masking.masks, client);
}

}  // namespace

bool is_buffered(const Head& request, const Replacements& in_body) {
  return !in_body.empty() && request.framing == Framing::length &&
         request.length <= BufferedBody::largest;
}

void forward_request(MessageSource& request, Head head, const Replacements& in_body,
                     MessageSink& server) {
  if (is_buffered(head, in_body)) {
    server.end(send_counted(request, std::move(head), in_body, server));
  } else if (in_body.empty() || head.framing == Framing::no_body) {
    server.end(send_unchanged(request, head, server));
  } else {
    server.end(send_edited(request, head, {}, in_body, server));
  }
}

void forward_response(MessageSource& response, const Masking& masking, MessageSink& client) {
  if (masking.masks.empty()) {
    return client.end(send_unchanged(response, response.head(), client));
  }
  Head head = response.head();
  head.reason = replace_in(head.reason, masking.masks);
  head.fields = masked(std::move(head.fields), masking.masks);
  client.end(masked(send_masked(response, head, masking, client), masking.masks));
}

}  // namespace hutch::netns::http
