#include "tests/images/support/fake_registry.hpp"

#include <httplib.h>

#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace hutch::test {
namespace {

void send(FakeRegistry::Reply reply, httplib::Response& response) {
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) {
    response.set_header(name, value);
  }
  if (!reply.cut_after) {
    response.set_content(reply.body, "application/octet-stream");
    return;
  }
  response.set_content_provider(
      reply.body.size(), "application/octet-stream",
      [part = reply.body.substr(0, *reply.cut_after)](auto, auto, httplib::DataSink& sink) {
        sink.write(part.data(), part.size());
        return false;
      });
}

}  // namespace

struct FakeRegistry::Impl {
  TestImage image;
  std::string host;
  httplib::Server server;
  std::thread thread;
  std::mutex mutex;
  std::vector<Request> requests;
};

bool FakeRegistry::Request::asks_for(const std::string& blob) const {
  return target.find(digest_of(blob)) != std::string::npos;
}

FakeRegistry::FakeRegistry(TestImage image, Hook hook, const std::string& address)
    : impl_(std::make_unique<Impl>()) {
  impl_->image = std::move(image);
  const auto handle = [this, hook = std::move(hook)](const httplib::Request& received,
                                                     httplib::Response& response) {
    const Request request{received.method,
                          received.target,
                          received.get_header_value("Authorization"),
                          received.get_header_value("Range"),
                          {received.params.begin(), received.params.end()}};
    // Otherwise the library would apply the range to whatever we reply.
    const_cast<httplib::Request&>(received).ranges.clear();
    {
      const std::lock_guard lock(impl_->mutex);
      impl_->requests.push_back(request);
    }
    const std::optional<Reply> unusual = hook ? hook(request) : std::nullopt;
    send(unusual ? *unusual : usual_reply(request), response);
  };
  impl_->server.Get(".*", handle).Post(".*", handle).set_keep_alive_max_count(1);
  const int port = check(impl_->server.bind_to_any_port(address), "listen on {}", address);
  impl_->host = fmt::format("{}:{}", address, port);
  impl_->thread = std::thread([this] { impl_->server.listen_after_bind(); });
  // Until then, the server would miss a request to stop.
  while (!impl_->server.is_running()) {
    std::this_thread::yield();
  }
}

FakeRegistry::~FakeRegistry() {
  impl_->server.stop();
  impl_->thread.join();
}

std::string FakeRegistry::host() const {
  return impl_->host;
}

std::string FakeRegistry::url(const std::string& path) const {
  return "http://" + host() + path;
}

std::vector<FakeRegistry::Request> FakeRegistry::requests() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->requests;
}

Words FakeRegistry::ranges_asked_of(const std::string& blob) const {
  Words ranges;
  for (const Request& request : requests()) {
    if (request.asks_for(blob)) {
      ranges.push_back(request.range);
    }
  }
  return ranges;
}

FakeRegistry::Reply FakeRegistry::usual_reply(const Request& request) const {
  const auto [parent, name] = split_path(cut(request.target, '?').before);
  if (name == "v2") {
    return {200, "{}"};
  }
  if (parent.ends_with("/manifests") && !name.starts_with("sha256:")) {
    return {200, impl_->image.manifest};
  }
  const auto blob = impl_->image.blobs.find(name);
  if (blob == impl_->image.blobs.end()) {
    return {404, R"({"errors":[{"code":"BLOB_UNKNOWN","message":"blob unknown"}]})"};
  }
  const std::string& content = blob->second;
  if (request.range.empty()) {
    return {200, content};
  }
  const std::size_t start = std::stoul(std::string(cut(request.range, '=').after.value()));
  return {206,
          content.substr(start),
          {{"Content-Range",
            fmt::format("bytes {}-{}/{}", start, content.size() - 1, content.size())}}};
}

}  // namespace hutch::test
