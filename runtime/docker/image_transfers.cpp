// The endpoints that talk to registries, and import, which shares its path with pull.

#include <algorithm>
#include <array>

#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/image_requests.hpp"
#include "runtime/docker/json_object.hpp"
#include "runtime/docker/routes.hpp"
#include "runtime/view/summary_text.hpp"

namespace hutch::docker {
namespace {

using Transfer = TransferEvent::Kind;

bool is_denial(const Error& error) {
  return error.error_number() == EKEYREJECTED;
}

Json layer_line(const TransferEvent& event, std::string_view status) {
  return {
      {"status", status}, {"progressDetail", Json::object()}, {"id", view::short_id(event.digest)}};
}

Json layer_count_line(const TransferEvent& event, std::string_view status) {
  constexpr std::uint64_t width = 50;
  const std::uint64_t filled = event.done * width / std::max<std::uint64_t>(event.total, 1);
  Json line = layer_line(event, status);
  line["progressDetail"] = {{"current", event.done}, {"total", event.total}};
  line["progress"] = fmt::format("[{:{}}] {}/{}", std::string(filled, '=') + '>', width + 1,
                                 view::decimal_size(event.done), view::decimal_size(event.total));
  return line;
}

/// Compose and others follow a layer by these very words.
Json transfer_line(const TransferEvent& event, bool is_push) {
  switch (event.kind) {
    case Transfer::waiting:
      return layer_line(event, is_push ? "Preparing" : "Pulling fs layer");
    case Transfer::present:
      return layer_line(event, is_push ? "Layer already exists" : "Already exists");
    case Transfer::downloading:
      return layer_count_line(event, "Downloading");
    case Transfer::downloaded:
      return layer_line(event, "Download complete");
    case Transfer::unpacking:
      return layer_count_line(event, "Extracting");
    case Transfer::unpacked:
      return layer_line(event, "Pull complete");
    case Transfer::uploading:
      return layer_count_line(event, "Pushing");
    case Transfer::uploaded:
      return layer_line(event, "Pushed");
    case Transfer::mounted:
      return layer_line(event, "Mounted from " + event.text);
    default:
      return {{"status", event.text}};
  }
}

/// Returns a name such as "docker.io/library/ubuntu".
std::string full_repository(const ImageName& name) {
  return name.full.substr(0, name.tag.empty() ? name.full.find('@') : name.full.rfind(':'));
}

/// Clients tell a missing image from other failures by the status 404 and by these words.
Error pull_error(const Error& error, const ImageName& name) {
  if (is_denial(error)) {
    return {ErrorCode::not_found,
            fmt::format("pull access denied for {}, repository does not exist or may require "
                        "'docker login': {}",
                        name.repository, error.message())};
  }
  if (error.code() == ErrorCode::not_found) {
    return with_context(fmt::format("manifest for {} not found", name.familiar), error);
  }
  return error;
}

void pull_image(Call& call) {
  const std::string wanted =
      join_image_name(call.request.text("fromImage"), call.request.text("tag"));
  if (lacks_tag(wanted)) {
    fail(ErrorCode::invalid_argument, "tag is missing, and pulling every tag is not supported");
  }
  const ImageName name = unwrap(parse_image_name(wanted));
  bool is_unchanged = false;
  const auto report = [&](const TransferEvent& event) {
    if (event.kind == Transfer::started) {
      const std::string repository = full_repository(name);
      call.response.write_json(
          {{"status", "Pulling from " + repository.substr(repository.find('/') + 1)},
           {"id", name.tag.empty() ? name.full : name.tag}});
    } else if (event.kind == Transfer::finished || event.kind == Transfer::unchanged) {
      is_unchanged = event.kind == Transfer::unchanged;
      call.response.write_json({{"status", "Digest: " + event.digest}});
    } else if (call.response.has_begun()) {
      // An early retry must not cost a later error its status.
      call.response.write_json(transfer_line(event, false));
    }
  };
  stream_progress(call.response, [&] {
    const Result<ImageInfo> pulled =
        call.engine.images().pull(wanted, {.platform = call.request.text("platform"),
                                           .registry = read_registry_auth(call.request, wanted),
                                           .on_progress = report});
    if (!pulled) {
      throw pull_error(pulled.error(), name);
    }
    const char* outcome = is_unchanged ? "Image is up to date" : "Downloaded newer image";
    call.response.write_json(
        {{"status", fmt::format("Status: {} for {}", outcome, name.familiar)}});
  });
}

void import_image(Call& call) {
  if (call.request.text("fromSrc") != "-") {
    fail(ErrorCode::invalid_argument,
         "fromSrc must be '-', with the tar as the body; importing from a URL is not supported");
  }
  const std::string name = join_image_name(call.request.text("repo"), call.request.text("tag"));
  const ImportOptions options{call.request.text("platform"), call.request.text("message"),
                              read_changes(call.request)};
  std::string id;
  call.request.read_through([&](BorrowedFd input) {
    id = unwrap(call.engine.images().import_rootfs(ArchiveFile(input.get()), name, options)).id;
  });
  call.response.write_json({{"status", id}});
}

void create_image(Call& call) {
  call.request.text("fromImage").empty() ? import_image(call) : pull_image(call);
}

/// As in Docker, the stream begins at once, so every later error is in it.
void push_image(Call& call) {
  const std::string wanted = join_image_name(call.name, call.request.text("tag"));
  const ImageName name = unwrap(parse_image_name(wanted));
  const auto report = [&](const TransferEvent& event) {
    if (event.kind == Transfer::finished) {
      const std::string tag = unwrap(parse_image_name(event.text)).tag;
      call.response.write_json(
          {{"status", fmt::format("{}: digest: {} size: {}", tag, event.digest, event.total)}});
      call.response.write_json(
          {{"progressDetail", Json::object()},
           {"aux", {{"Tag", tag}, {"Digest", event.digest}, {"Size", event.total}}}});
    } else if (event.kind != Transfer::started) {
      call.response.write_json(transfer_line(event, true));
    }
  };
  const PushOptions options{read_registry_auth(call.request, wanted), lacks_tag(wanted), report};
  call.response.write_json(
      {{"status", fmt::format("The push refers to repository [{}]", full_repository(name))}});
  stream_progress(call.response, [&] { unwrap(call.engine.images().push(wanted, options)); });
}

template <class T>
T unless_denied(Result<T> result) {
  if (!result && is_denial(result.error())) {
    throw StatusError(401, result.error().message());
  }
  return unwrap(std::move(result));
}

/// The client keeps the credentials, and sends them with each later request.
void check_registry_auth(Call& call) {
  const Json body = call.request.json();
  const std::string server = JsonObject(body).text("serveraddress");
  unless_denied(call.engine.images().check_login(server.empty() ? "docker.io" : server,
                                                 read_auth_config(body)));
  call.response.send_json(200, {{"Status", "Login Succeeded"}, {"IdentityToken", ""}});
}

void inspect_distribution(Call& call) {
  const RemoteImage image = unless_denied(
      call.engine.images().find_remote(call.name, read_registry_auth(call.request, call.name)));
  Json platforms = Json::array();
  for (const std::string& text : image.platforms) {
    const Cut system = cut(text, '/');
    const Cut processor = cut(system.after.value_or(""), '/');
    Json& platform =
        platforms.emplace_back(Json{{"architecture", processor.before}, {"os", system.before}});
    if (processor.after) {
      platform["variant"] = *processor.after;
    }
  }
  const Json descriptor = {
      {"mediaType", image.media_type}, {"digest", image.digest}, {"size", image.size}};
  call.response.send_json(200, {{"Descriptor", descriptor}, {"Platforms", platforms}});
}

}  // namespace

Routes registry_routes() {
  static constexpr std::array routes = {
      Route{"POST", "/images/create", create_image}, Route{"POST", "/images/{}/push", push_image},
      Route{"POST", "/auth", check_registry_auth},
      Route{"GET", "/distribution/{}/json", inspect_distribution}};
  return routes;
}

}  // namespace hutch::docker
