#include "images/registry/registry.hpp"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/confinement.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "images/limits.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {
namespace {

constexpr const char* helper_name = "hutch-registry";

/// The worker is a helper itself, so the others are in its own directory.
std::string helper_program() {
  return split_path(read_link(current_directory, "/proc/self/exe")).parent + "/" + helper_name;
}

AddressAnswer resolve(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int code = ::getaddrinfo(host.c_str(), nullptr, &hints, &first); code != 0) {
    return {.failure = ::gai_strerror(code)};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  AddressAnswer answer;
  for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (::getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0,
                      NI_NUMERICHOST) == 0) {
      answer.addresses.push_back(found->ai_family == AF_INET6 ? fmt::format("[{}]", text.data())
                                                              : text.data());
    }
  }
  HUTCH_DEBUG("resolved {} to {}", host, join(answer.addresses, ", "));
  return answer;
}

AddressAnswer judge_and_resolve(const DestinationQuestion& question,
                                const JudgeDestination& judge) {
  Destination destination{std::string(without_brackets(question.host)), question.port};
  if (judge) {
    judge(destination);
  }
  if (!question.needs_addresses) {
    return {};
  }
  // libcurl takes these for "localhost", whatever the resolver says.
  AddressAnswer answer = destination.host == "localhost" ? AddressAnswer{{"127.0.0.1", "[::1]"}}
                                                         : resolve(destination.host);
  for (const std::string& address : answer.addresses) {
    destination.address = without_brackets(address);
    if (judge) {
      judge(destination);
    }
  }
  return answer;
}

Channel open_session(const Channel& helper) {
  auto [ours, theirs] = Channel::open_to(helper_name);
  helper.send(OpenSession{}, {theirs});
  return std::move(ours);
}

std::string read_filled(Fd file, std::size_t limit) {
  FileSource source(std::move(file));
  return read_all(source, limit);
}

}  // namespace

Registry::Registry(const Endpoint& endpoint, Progress& progress, FindCredentials find_credentials)
    : progress_(progress), find_credentials_(std::move(find_credentials)) {
  auto [ours, theirs] = Channel::open_to(helper_name);
  channel_.emplace(std::move(ours));
  helper_.emplace(spawn({.argv = {helper_program()}, .fds = {{}, {}, {}, theirs}}));
  theirs.reset();
  channel_->send(Begin{endpoint});
  channel_->expect<Served>();
  HUTCH_DEBUG("started {} for {}", helper_name, endpoint.host());
}

Registry::Session::Session(const Registry& registry)
    : registry_(registry), channel_(open_session(*registry.channel_)) {}

void Registry::Session::check_access() const {
  channel_.send(AccessRequest{});
  await();
}

std::string Registry::Session::fetch_manifest(const std::string& version) const {
  Fd file = make_memory_file("manifest", {});
  channel_.send(ManifestRequest{version}, {file});
  await();
  return read_filled(std::move(file), limits::manifest_size);
}

std::string Registry::Session::fetch_digest(const std::string& version) const {
  channel_.send(DigestRequest{version});
  return await().digest;
}

std::string Registry::Session::fetch_config(const Descriptor& config) const {
  Fd file = make_memory_file("config", {});
  fetch_blob(config, file, [](std::uint64_t /*size*/) {});
  return read_filled(std::move(file), limits::config_size);
}

void Registry::Session::fetch_blob(const Descriptor& blob, BorrowedFd file,
                                   const OnOffset& on_size) const {
  std::uint64_t known = 0;
  channel_.send(BlobRequest{blob.digest.text(), blob.size}, {file});
  await([&](std::uint64_t size) {
    if (size > known && size < blob.size) {
      on_size(known = size);
    }
  });
  on_size(blob.size);
}

DownloadedFile Registry::Session::fetch_url(const std::string& url, BorrowedFd file,
                                            const JudgeDestination& judge) const {
  Progress::Bar bar(registry_.progress_, "downloading", 0);
  channel_.send(UrlRequest{url}, {file});
  const Served served = await([&](std::uint64_t size) { bar.move_to(size); }, judge);
  return {served.size, served.modified};
}

bool Registry::Session::has_blob(const Digest& digest) const {
  channel_.send(PresenceRequest{digest.text()});
  return await().accepted;
}

bool Registry::Session::mount_blob(const Digest& digest, const std::string& source) const {
  channel_.send(PresenceRequest{digest.text(), source});
  return await().accepted;
}

void Registry::Session::put_blob(const Descriptor& blob, BorrowedFd file,
                                 const OnOffset& on_offset) const {
  channel_.send(BlobUpload{blob.digest.text(), blob.size}, {file});
  await([&](std::uint64_t offset) { on_offset(std::min(offset, blob.size)); });
}

bool Registry::Session::put_manifest(const std::string& tag, const std::string& type,
                                     std::string_view content) const {
  channel_.send(ManifestUpload{tag, type, content.size()}, {make_memory_file("manifest", content)});
  const Served served = await();
  if (served.digest.starts_with(Digest::prefix) && served.digest != Digest::of(content).text()) {
    fail(ErrorCode::failed,
         "the registry has stored another manifest than the one that it was sent");
  }
  return served.accepted;
}

void Registry::Session::cancel() const {
  ::shutdown(channel_.fd().get(), SHUT_RDWR);
}

Served Registry::Session::await(const OnOffset& on_offset, const JudgeDestination& judge) const {
  Message message = receive_from_confined(channel_);
  for (; !message.is<Served>(); message = receive_from_confined(channel_)) {
    if (message.is<ProgressNote>() && on_offset) {
      on_offset(message.as<ProgressNote>().size);
    } else if (message.is<RetryNote>()) {
      HUTCH_DEBUG("scheduled a retry of a failed request");
      const std::string line = printable(message.as<RetryNote>().line);
      registry_.progress_.say(line);
      registry_.progress_.report({.kind = TransferEvent::Kind::retrying, .text = line});
    } else if (message.is<TokenNote>()) {
      HUTCH_DEBUG("got a token from the registry's token service");
    } else if (message.is<CredentialsQuestion>()) {
      channel_.send(CredentialsAnswer{registry_.find_credentials_()});
    } else if (message.is<DestinationQuestion>()) {
      channel_.send(judge_and_resolve(message.as<DestinationQuestion>(), judge));
    } else {
      channel_.send(resolve(message.as<AddressQuestion>().host));
    }
  }
  return message.as<Served>();
}

}  // namespace hutch::images
