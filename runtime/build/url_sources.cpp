#include "runtime/build/url_sources.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "netns/address_plan.hpp"
#include "netns/kernel/routing.hpp"
#include "runtime/build/context.hpp"

namespace hutch::build {
namespace {

std::string file_name_of(const Url& url) {
  const std::string path = percent_decode(cut(cut(url.path, '#').before, '?').before);
  const std::string name = split_path(clean_path(path)).name;
  // This is BuildKit's name for it.
  return name == "." || name.find('\0') != std::string::npos ? "__unnamed__" : name;
}

}  // namespace

UrlSources::UrlSources(const images::Catalog& catalog, const SandboxConfig& config,
                       bool host_network)
    : catalog_(catalog),
      mode_(host_network
                ? sandbox::NetworkMode::host
                : sandbox::choose_network(config).value_or(sandbox::NetworkMode::unrestricted)),
      policy_(sandbox::choose_egress(config, mode_).policy) {
  policy_.unrestricted = mode_ == sandbox::NetworkMode::unrestricted;
}

images::CopySource UrlSources::get(images::BuildWorker& worker, const std::string& url,
                                   const std::string& checksum) {
  const Url parsed = Url::parse(url).value();
  const std::string name = file_name_of(parsed);
  return in_context(fmt::format("downloading {} from {}", quote(name), parsed.origin()), [&] {
    std::unique_lock lock(mutex_);
    if (!files_.contains(url)) {
      lock.unlock();
      images::CopySource fetched = download(worker, url);
      fetched.name = name;
      lock.lock();
      files_.emplace(url, std::move(fetched));
    }
    const images::CopySource& file = files_.at(url);
    if (!checksum.empty() && file.digest != images::Digest::parse(checksum)) {
      fail(ErrorCode::invalid_argument, "its checksum is {}, not {}", file.digest.text(), checksum);
    }
    return file;
  });
}

images::CopySource UrlSources::download(images::BuildWorker& worker, const std::string& url) {
  if (mode_ == sandbox::NetworkMode::none) {
    fail(ErrorCode::failed, "the build's network is none");
  }
  std::unique_lock lock(mutex_);
  const BorrowedFd directory = scratch_ ? scratch_->fd() : scratch_.emplace(catalog_).fd();
  lock.unlock();
  const Fd file = open_file(directory, random_hex(16), O_RDWR | O_CREAT | O_EXCL, 0600);
  const std::array<BorrowedFd, 1> fds = {file};
  auto state = worker.ask<images::DownloadState>(images::DownloadUrl{url}, fds);
  while (!state.digest) {
    state = worker.ask<images::DownloadState>(images::DownloadVerdict{find_objection(state)});
  }
  return {.kind = images::CopySource::Kind::download,
          .content = path_for_worker(file),
          .digest = *state.digest,
          .modified = state.modified};
}

std::string UrlSources::find_objection(const images::DownloadState& server) const try {
  if (mode_ == sandbox::NetworkMode::host) {
    return {};
  }
  const netns::Target target =
      netns::parse_target(netns::join_host_and_port(server.host, server.port), server.port);
  const auto refusal = [&](std::string_view rule) {
    return fmt::format("the build may not reach {} ({})", printable(target.text()), rule);
  };
  if (!server.address.empty()) {
    const netns::Ip address = netns::Ip::parse(server.address);
    const bool is_own = !netns::find_reservation(address) && netns::OwnAddresses().contain(address);
    const auto rule = netns::find_blocking_rule(policy_, address, target.port, is_own);
    return rule ? refusal(*rule) : "";
  }
  if (policy_.proxy && policy_.proxy->carries(target)) {
    return refusal("ADD cannot use the setting 'proxy'; download it in a RUN step");
  }
  // The download starts from the host, so that is what "localhost" means.
  const auto address = target.address();
  const bool is_local = target.host == "localhost" ||
                        (address && netns::find_reservation(*address) == netns::reserved::loopback);
  const netns::Verdict verdict = netns::evaluate(
      policy_, is_local ? netns::Target{std::string(netns::host_alias), target.port} : target);
  return verdict.allowed ? "" : refusal(verdict.rule);
} catch (const Error& error) {
  // The worker is waiting for a verdict.
  return error.message();
}

}  // namespace hutch::build
