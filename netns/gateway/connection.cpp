#include "netns/gateway/connection.hpp"

#include <array>
#include <atomic>

#include "base/io.hpp"
#include "base/text.hpp"
#include "netns/address_plan.hpp"
#include "netns/gateway/inspector.hpp"
#include "netns/gateway/name_service.hpp"
#include "netns/gateway/policy_enforcer.hpp"
#include "netns/gateway/protocol_detection.hpp"
#include "netns/gateway/upstream.hpp"
#include "netns/kernel/sockets.hpp"

namespace hutch::netns {
namespace {

using Kind = DetectedProtocol::Kind;

bool is_for_the_web(const Target& target) {
  return target.port == 80 || target.port == 443;
}

class Connection {
 public:
  Connection(Gateway& gateway, Acceptor::Attempt& attempt) : gateway_(gateway), attempt_(attempt) {}

  void serve() {
    try {
      if (attempt_.destination() == SocketAddress(resolver_address, dns_port)) {
        return answer_queries(gateway_, accept());
      }
      identify(attempt_.destination());
      verdict_ = permit_.emplace(gateway_.enforcer, target_).verdict();
      const Upstream& upstream =
          upstream_.emplace(gateway_, *permit_, target_, attempt_.give_up_timer());
      const BorrowedFd client = accept().socket();
      permit_->attach(client, upstream.stream().socket());
      guard_.emplace(gateway_.watchdog, client, upstream.stream().socket());
      carry(upstream);
      if (permit_->is_revoked()) {
        throw Denial(revoked_rule);
      }
      report_once();
    } catch (const std::exception&) {
      report_failure();
      client_ ? client_->abort() : attempt_.refuse();
    }
  }

 private:
  SocketStream& accept() {
    Fd socket = attempt_.accept();
    if (!socket) {
      fail(ErrorCode::timed_out, "the client gave up before the server answered");
    }
    return client_.emplace(std::move(socket));
  }

  void identify(const SocketAddress& destination) {
    const Ip address = destination.ip();
    target_ = {address.text(), destination.port()};
    if (address == host_alias_address) {
      target_.host = host_alias;
    } else if (const auto name = gateway_.names.name_at(address)) {
      target_.host = *name;
    } else if (name_addresses.contains(address) || service_addresses.contains(address)) {
      throw Denial("no name has this address");
    }
  }

  void carry(const Upstream& upstream) {
    const Inspector inspector(
        gateway_, upstream, target_,
        {.on_request = [this] { report_once(); }, .on_failure = [this] { report_failure(); }});
    if (upstream.proxy_credentials()) {
      return inspector.carry_to_proxy(*client_);
    }
    if (verdict_.binds_name || inspector.has_secrets()) {
      const DetectedProtocol detected = await_protocol(upstream.stream());
      if (verdict_.binds_name) {
        require_own_site(detected);
      }
      if (inspector.try_carry(*client_, detected.kind)) {
        return;
      }
    }
    report_once();
    join_streams(gateway_.loop, *client_, upstream.stream());
  }

  /// Puts what it reads back in the streams. The result is `undecided` if the server spoke first,
  /// which no web server does, or if the client closed without sending anything.
  DetectedProtocol await_protocol(Stream& server) {
    std::string bytes;
    DetectedProtocol detected;
    bool is_http2 = false;
    // Only the server can confirm that it is ssh.
    while (detected.kind == Kind::undecided ||
           (detected.kind == Kind::ssh && is_for_the_web(target_))) {
      const short wanted = detected.kind == Kind::undecided ? POLLIN : POLLRDHUP;
      std::array<pollfd, 2> ends = {
          {{server.socket().get(), POLLIN}, {client_->socket().get(), wanted}}};
      if (!is_http2 && (server.holds_input() || await_either(ends) == 0)) {
        const std::string first_bytes = server.read();
        if (first_bytes.empty()) {
          fail(ErrorCode::failed, "the server closed the connection");
        }
        server.unread(first_bytes);
        is_http2 = begins_with_http2_settings(first_bytes);
        if (is_http2) {
          continue;
        }
        detected = {};
        break;
      }
      const std::string more = client_->read();
      if (more.empty() || detected.kind == Kind::ssh) {
        detected = {bytes.empty() ? Kind::undecided : Kind::other};
        break;
      }
      detected = detect_protocol(bytes += more);
    }
    client_->unread(bytes);
    return detected;
  }

  /// Returns the index of the end that is ready. A silent connection is logged meanwhile.
  std::size_t await_either(std::array<pollfd, 2>& ends) {
    if (!wait_for_any(ends, std::chrono::seconds(5))) {
      report_once();
      wait_for_any(ends);
    }
    return ends[0].revents != 0 ? 0 : 1;
  }

  /// One address may serve many sites, and only this one is allowed.
  void require_own_site(const DetectedProtocol& detected) const {
    if (detected.kind == Kind::tls && detected.server_name != target_.host) {
      throw Denial(detected.server_name.empty()
                       ? "the TLS hello names no server"
                       : fmt::format("the TLS hello is for {}", detected.server_name));
    }
    if (detected.kind == Kind::malformed) {
      throw Denial("malformed TLS or HTTP");
    }
    if (detected.kind == Kind::other && is_for_the_web(target_)) {
      throw Denial("neither TLS nor HTTP");
    }
  }

  void report(bool allowed, const std::string& rule, const std::string& error = {}) {
    is_reported_ = true;
    gateway_.supervisor.report({.protocol = "tcp",
                                .host = target_.host,
                                .port = target_.port,
                                .allowed = allowed,
                                .rule = rule,
                                .error = printable(error)});
  }

  void report_once() {
    if (!is_reported_) {
      report(true, verdict_.rule);
    }
  }

  /// Call it in a catch block.
  void report_failure() noexcept {
    try {
      try {
        throw;
      } catch (const Denial& denial) {
        report(false, denial.what());
      } catch (const std::exception&) {
        const Error error = current_error();
        // A reset in mid-stream is not logged as an error, since the two ends see it themselves.
        if (permit_ && permit_->is_revoked()) {
          report(false, revoked_rule);
        } else if (guard_ && guard_->has_client_gone()) {
          report_once();
        } else if (!target_.host.empty() && !(is_reported_ && error.error_number() != 0)) {
          report(verdict_.allowed, verdict_.rule, error.message());
        }
      }
    } catch (const std::exception&) {
      // The supervisor has gone, and the sandbox with it.
    }
  }

  Gateway& gateway_;
  Acceptor::Attempt& attempt_;
  std::optional<SocketStream> client_;
  std::optional<Upstream> upstream_;
  Target target_;
  // These two borrow the sockets above, so they must be destroyed first.
  std::optional<PolicyEnforcer::Permit> permit_;
  std::optional<Watchdog::Guard> guard_;
  Verdict verdict_;
  std::atomic<bool> is_reported_ = false;
};

}  // namespace

void serve_connection(Gateway& gateway, Acceptor::Attempt& attempt) {
  Connection(gateway, attempt).serve();
}

}  // namespace hutch::netns
