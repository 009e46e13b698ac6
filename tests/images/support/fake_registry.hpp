#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/images/support/test_image.hpp"

namespace hutch::test {

/// A registry over plain HTTP that misbehaves as a test tells it to. It serves one image under
/// every name and tag. The test's namespace must have `address`.
class FakeRegistry {
 public:
  struct Request {
    std::string method;
    /// As it was sent, with the query.
    std::string target;
    std::string authorization;
    std::string range;
    /// From the query or the form.
    std::map<std::string, std::string> parameters;

    [[nodiscard]] bool asks_for(const std::string& blob) const;
  };

  struct Reply {
    int status = 200;
    std::string body;
    std::map<std::string, std::string> headers;
    /// Promises the whole body, but closes the connection after this much.
    std::optional<std::size_t> cut_after;
  };

  /// Sees each request first, on the server's threads. `std::nullopt` means the usual reply.
  using Hook = std::function<std::optional<Reply>(const Request&)>;

  explicit FakeRegistry(TestImage image, Hook hook = {}, const std::string& address = "127.0.0.1");
  ~FakeRegistry();

  /// "ADDRESS:PORT"
  [[nodiscard]] std::string host() const;
  [[nodiscard]] std::string url(const std::string& path = {}) const;
  [[nodiscard]] std::vector<Request> requests() const;
  /// The Range header of each request for `blob`.
  [[nodiscard]] Words ranges_asked_of(const std::string& blob) const;

  [[nodiscard]] Reply usual_reply(const Request& request) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hutch::test
