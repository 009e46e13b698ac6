#include <nghttp2/nghttp2.h>

#include <atomic>
#include <list>
#include <optional>

#include "base/error.hpp"
#include "netns/gateway/http/failure.hpp"
#include "netns/gateway/http/forwarding.hpp"
#include "netns/gateway/http/grpc.hpp"
#include "netns/gateway/http/http2_session.hpp"
#include "netns/gateway/http/relay.hpp"
#include "netns/gateway/policy_enforcer.hpp"
#include "netns/gateway/thread_pool.hpp"

namespace hutch::netns::http {
namespace {

/// This counts all the connections of this gateway. A client may retry a refused request.
constexpr int most_exchanges = 1024;

/// One request and its response. Each has a thread, since the two bodies may flow at once.
class Exchange {
 public:
  Exchange(std::shared_ptr<Http2Stream> client, Http2Session& server, const RelayOptions& options)
      : client_(std::move(client)),
        server_(std::make_shared<Http2Stream>(server)),
        options_(options),
        task_([this] { run(); }) {
    ++running_;
  }

  [[nodiscard]] bool is_done() const { return is_done_; }
  static bool has_room() { return running_ < most_exchanges; }

 private:
  void run() noexcept {
    std::optional<Task> responses;
    try {
      Head head = prepare();
      responses.emplace([this] { carry_response(); });
      forward_request(*client_, std::move(head), rewrites_.in_body, *server_);
    } catch (const StreamClosed&) {
      // The response, or the lack of one, tells the client what happened.
    } catch (const Denial& denial) {
      give_up(Failure::forbidden, fmt::format("denied: {}", denial.what()));
    } catch (const std::exception&) {
      if (responses) {
        options_.on_failure();
        server_->reset(NGHTTP2_INTERNAL_ERROR);
      } else {
        give_up(Failure::bad_request, current_error().message());
      }
    }
    client_->discard_input();
    responses.reset();
    --running_;
    is_done_ = true;
  }

  Head prepare() {
    client_->on_cancel([server = server_] { server->reset(NGHTTP2_CANCEL); });
    client_->await_head();
    Head head = client_->head();
    rewrites_ = rewrite_request(options_.site, options_.secrets, head);
    if (!rewrites_.masking.masks.empty()) {
      keep_only_readable_encodings(head);
    }
    if (is_buffered(head, rewrites_.in_body) && !head.values_of("expect").empty()) {
      head.erase("expect");
      client_->begin({.status = 100});
    }
    options_.on_request();
    return head;
  }

  void carry_response() noexcept {
    try {
      do {
        server_->await_head();
        forward_response(*server_, rewrites_.masking, *client_);
      } while (server_->head().status < first_final_status);
      server_->await_close();
      client_->stop_request();
    } catch (const StreamClosed& closed) {
      closed.code ? client_->reset(*closed.code) : report_loss();
    } catch (const std::exception&) {
      give_up(Failure::bad_gateway, current_error().message());
    }
    server_->reset(NGHTTP2_CANCEL);
    server_->discard_input();
  }

  /// gRPC clients try again after UNAVAILABLE, which a broken connection would have given them.
  void report_loss() noexcept {
    if (client_->has_begun() && is_grpc(server_->head())) {
      client_->end({{"grpc-status", "14"}});
      return client_->stop_request();
    }
    answer(Failure::bad_gateway, "the server closed the connection");
  }

  /// Call it in a catch block.
  void give_up(Failure failure, const std::string& reason) noexcept {
    options_.on_failure();
    answer(failure, reason);
  }

  void answer(Failure failure, const std::string& reason) noexcept {
    try {
      if (!client_->has_begun()) {
        send_failure(*client_, failure, reason);
        client_->stop_request();
      }
    } catch (const std::exception&) {
      // The client has gone.
    }
    client_->reset(NGHTTP2_INTERNAL_ERROR);
  }

  static inline std::atomic<int> running_ = 0;

  const std::shared_ptr<Http2Stream> client_;
  const std::shared_ptr<Http2Stream> server_;
  const RelayOptions& options_;
  Rewrites rewrites_;
  std::atomic<bool> is_done_ = false;
  Task task_;
};

class Http2Relay {
 public:
  Http2Relay(Stream& client, Stream& server, const RelayOptions& options)
      : options_(options),
        client_(client, Http2Session::Role::server, options.site.tls),
        server_(server, Http2Session::Role::client, options.site.tls) {
    options_.on_request = [this, &options] { std::call_once(first_request_, options.on_request); };
  }
  Http2Relay(const Http2Relay&) = delete;
  Http2Relay& operator=(const Http2Relay&) = delete;

  /// Closing wakes every thread, and the members then wait for them.
  ~Http2Relay() {
    client_.close();
    server_.close();
  }

  void run() {
    tasks_.emplace_back([this] { client_.send(); });
    tasks_.emplace_back([this] { server_.send(); });
    tasks_.emplace_back([this] { receive_responses(); });
    client_.receive({.on_request = [this](const auto& request) { start_exchange(request); }});
  }

 private:
  void receive_responses() noexcept {
    try {
      server_.receive({.on_goaway = [this] { client_.go_away(); }});
    } catch (const std::exception&) {
      options_.on_failure();
    }
    server_.close();
    client_.go_away();
  }

  void start_exchange(const std::shared_ptr<Http2Stream>& request) {
    exchanges_.remove_if([](const Exchange& exchange) { return exchange.is_done(); });
    if (Exchange::has_room()) {
      exchanges_.emplace_back(request, server_, options_);
    } else {
      request->discard_input();
      request->reset(NGHTTP2_REFUSED_STREAM);
    }
  }

  RelayOptions options_;
  std::once_flag first_request_;
  Http2Session client_;
  Http2Session server_;
  std::list<Exchange> exchanges_;
  std::list<Task> tasks_;
};

}  // namespace

void relay_http2(Stream& client, Stream& server, const RelayOptions& options) {
  Http2Relay(client, server, options).run();
}

}  // namespace hutch::netns::http
