#include "netns/gateway/http/relay.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/error.hpp"
#include "netns/gateway/http/failure.hpp"
#include "netns/gateway/http/forwarding.hpp"
#include "netns/gateway/http/reader.hpp"
#include "netns/gateway/http/writer.hpp"
#include "netns/gateway/policy_enforcer.hpp"
#include "netns/gateway/thread_pool.hpp"

namespace hutch::netns::http {
namespace {

constexpr unsigned switching_protocols = 101;
constexpr std::size_t most_unanswered = 16;

/// What must be remembered of a request to handle its response.
struct PendingRequest {
  bool is_head = false;
  bool is_http_1_0 = false;
  bool offers_upgrade = false;
  Masking masking;
};

/// Requests go out on one thread and responses come back on another, since a server may answer
/// before it has read the request, or close while it is idle.
class Relay {
 public:
  Relay(Stream& client, Stream& server, const RelayOptions& options)
      : client_(client), server_(server), options_(options) {}

  void run() {
    // These masks apply to what the server sends before any request.
    last_.masking.masks = options_.secrets(options_.site.target).masks;
    const Task responses([this] { carry_responses(); });
    carry_requests();
  }

 private:
  void carry_requests() noexcept {
    try {
      while (has_message(client_) && carry_request()) {
      }
      server_.finish();
    } catch (const Denial& denial) {
      refuse(Failure::forbidden, fmt::format("denied: {}", denial.what()));
    } catch (const std::exception&) {
      // A server that has stopped reading may still send an error response.
      if (server_stopped_reading_) {
        return;
      }
      if (const Error error = current_error(); error.error_number() == 0 && !is_mid_request_) {
        return refuse(Failure::bad_request, error.message());
      }
      abort();
    }
  }

  /// Returns false if no more messages can follow.
  bool carry_request() {
    Reader request(client_, Reader::Expect::request);
    Head head = request.head();
    Rewrites rewrites = rewrite_request(options_.site, options_.secrets, head);
    const Replacements& in_body = rewrites.in_body;
    const bool offers_upgrade = keep_only_websocket_upgrade(head);
    if (options_.proxy_credentials) {
      address_to_proxy(head, rewrites.masking.masks);
    }
    if (!rewrites.masking.masks.empty()) {
      keep_only_readable_encodings(head);
    }
    if (is_buffered(head, in_body) && !head.values_of("expect").empty() && await_responses(1)) {
      head.erase("expect");
      client_.write(Head{.status = 100, .reason = "Continue"}.text());
    }

    options_.on_request();
    if (!await_responses(most_unanswered)) {
      return false;
    }
    change([&] {
      unanswered_.push_back(
          {head.method == "HEAD", head.is_http_1_0, offers_upgrade, std::move(rewrites.masking)});
    });
    is_mid_request_ = true;
    Writer writer([this](std::string_view bytes) { send_to_server(bytes); });
    if (client_.holds_input()) {
      writer.expect_body_at_once();
    }
    forward_request(request, std::move(head), in_body, writer);
    // Until the server has agreed, what follows is a request to check.
    if (offers_upgrade && await_responses(1) && has_switched_) {
      pump(client_, server_);
      return false;
    }
    is_mid_request_ = false;
    return true;
  }

  void address_to_proxy(Head& request, Replacements& masks) const {
    request.target = fmt::format("http://{}{}", options_.site.target.text(),
                                 request.target == "*" ? "" : request.target);
    request.erase("proxy-authorization");
    add_proxy_login(options_.proxy_credentials.value_or(""), request, masks);
  }

  void send_to_server(std::string_view bytes) {
    server_stopped_reading_ = true;
    server_.write(bytes);
    server_stopped_reading_ = false;
  }

  void refuse(Failure failure, const std::string& reason) {
    options_.on_failure();
    const bool can_answer = await_responses(1);
    is_given_up_ = true;
    server_.abort();
    if (can_answer) {
      answer_with_failure(client_, failure, reason);
      discard_input(client_);
    }
  }

  void carry_responses() noexcept {
    try {
      while (has_message(server_) && carry_response()) {
      }
      if (!is_given_up_) {
        client_.finish();
      }
    } catch (const std::exception&) {
      if (!is_given_up_) {
        give_up_on_response();
      }
    }
    change([this] { has_ended_ = true; });
  }

  /// Returns false if no more messages can follow.
  bool carry_response() {
    // A server may also send a response with no request, such as a 408 for an idle connection.
    change([this] {
      last_ = unanswered_.empty() ? PendingRequest{.masking = last_.masking} : unanswered_[0];
    });
    Reader response(
        server_, last_.is_head ? Reader::Expect::response_without_body : Reader::Expect::response);
    const unsigned code = response.head().status;
    const bool switches = code == switching_protocols;
    if (switches && !last_.offers_upgrade) {
      fail(ErrorCode::failed, "the server switched protocols unasked");
    }
    Writer writer(
        [this](std::string_view bytes) {
          is_mid_response_ = true;
          client_.write(bytes);
        },
        last_.is_http_1_0);
    if (server_.holds_input()) {
      writer.expect_body_at_once();
    }
    forward_response(response, last_.masking, writer);
    change([&] {
      has_switched_ = switches;
      if ((switches || code >= first_final_status) && !unanswered_.empty()) {
        unanswered_.pop_front();
      }
    });
    if (switches) {
      const Replacements& masks = last_.masking.masks;
      masks.empty() ? pump(server_, client_) : pump_masked_frames(server_, client_, masks);
      return false;
    }
    is_mid_response_ = false;
    return !writer.must_close();
  }

  /// Call it in a catch block.
  void give_up_on_response() {
    const Error error = current_error();
    const bool is_reset = error.error_number() != 0;
    if (!is_reset) {
      options_.on_failure();
    }
    if (is_reset || is_mid_response_) {
      return abort();
    }
    server_.abort();
    answer_with_failure(client_, Failure::bad_gateway, error.message());
  }

  void abort() {
    is_given_up_ = true;
    client_.abort();
    server_.abort();
  }

  void change(const std::function<void()>& edit) {
    const std::lock_guard lock(mutex_);
    edit();
    changed_.notify_all();
  }

  /// Waits until fewer than `count` requests are unanswered. Returns false if responses have ended.
  bool await_responses(std::size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_ended_ || unanswered_.size() < count; });
    return !has_ended_;
  }

  Stream& client_;
  Stream& server_;
  const RelayOptions& options_;

  // Only the request thread uses these.
  bool is_mid_request_ = false;
  bool server_stopped_reading_ = false;
  // Only the response thread uses these.
  PendingRequest last_;
  bool is_mid_response_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<PendingRequest> unanswered_;
  bool has_ended_ = false;
  std::atomic<bool> has_switched_ = false;
  std::atomic<bool> is_given_up_ = false;
};

}  // namespace

void relay(Stream& client, Stream& server, const RelayOptions& options) {
  Relay(client, server, options).run();
}

}  // namespace hutch::netns::http
