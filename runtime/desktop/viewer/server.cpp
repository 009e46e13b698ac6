#include "runtime/desktop/viewer/server.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <memory>
#include <utility>

#include "base/drop_privileges.hpp"
#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "netns/kernel/sockets.hpp"
#include "runtime/desktop/viewer/site.hpp"
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/websocket/stream.hpp>

namespace hutch::desktop::viewer {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace websocket = boost::beast::websocket;
using asio::ip::tcp;
using Code = boost::system::error_code;

constexpr std::chrono::seconds request_timeout{30};
constexpr long most_connections = 128;

/// Even if the sandbox exploits a bug in noVNC, the page cannot fetch from any other server.
constexpr const char* content_policy = "default-src 'self' 'unsafe-inline'; img-src 'self' data:";

std::string_view view_of(boost::beast::string_view text) {
  return {text.data(), text.size()};
}

/// Every connection shares this, so its use count gives the number of connections.
struct Service {
  const Site& site;
  tcp::endpoint vnc;
};

/// Carries one request, or else one WebSocket. Its pending operations keep it alive.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(std::shared_ptr<const Service> service, tcp::socket browser)
      : service_(std::move(service)),
        browser_(std::move(browser)),
        vnc_(browser_.get_executor()),
        deadline_(browser_.get_executor()) {}

  void start() {
    deadline_.expires_after(request_timeout);
    deadline_.async_wait([weak = weak_from_this()](Code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) {
        self->close();
      }
    });
    http::async_read(socket(), buffer_, request_, then(&Connection::route));
  }

 private:
  using Step = void (Connection::*)(std::size_t bytes);

  /// Continues with a step, or closes the connection if the operation failed.
  struct Continuation {
    std::shared_ptr<Connection> self;
    Step step;

    void operator()(Code error, std::size_t bytes = 0) const {
      try {
        error ? self->close() : ((*self).*step)(bytes);
      } catch (const std::exception&) {
        self->close();
      }
    }
  };

  Continuation then(Step step) { return {shared_from_this(), step}; }
  tcp::socket& socket() { return browser_.next_layer(); }

  void close(std::size_t /*bytes*/ = 0) {
    Code ignored;
    socket().close(ignored);
    vnc_.close(ignored);
  }

  void route(std::size_t /*bytes*/) {
    const Site& site = service_->site;
    const std::string_view path = cut(view_of(request_.target()), '?').before;
    if (request_.method() != http::verb::get) {
      response_.set(http::field::allow, "GET");
      respond(http::status::method_not_allowed);
    } else if (websocket::is_upgrade(request_)) {
      is_same_origin() ? vnc_.async_connect(service_->vnc, then(&Connection::upgrade))
                       : respond(http::status::forbidden);
    } else if (const Site::File* file = site.find(path)) {
      response_.set(http::field::content_type, std::string(file->media_type));
      if (file->is_gzipped) {
        response_.set(http::field::content_encoding, "gzip");
      }
      response_.body() = file->content;
      respond(http::status::ok);
    } else if (site.is_launch(path) && is_from_loopback()) {
      response_.set(http::field::location, site.redirect_for(socket().remote_endpoint().port()));
      respond(http::status::found);
    } else {
      respond(http::status::not_found);
    }
  }

  /// A browser lets any page open a WebSocket to any server, and only says which page asked.
  [[nodiscard]] bool is_same_origin() const {
    const std::string_view origin = view_of(request_[http::field::origin]);
    return origin.empty() || origin.ends_with("://" + std::string(request_[http::field::host]));
  }

  /// From 127.0.0.2, another user could have the same port as one of the owner's connections.
  bool is_from_loopback() {
    return socket().remote_endpoint().address() == asio::ip::address_v4::loopback();
  }

  void respond(http::status status) {
    response_.result(status);
    response_.keep_alive(false);
    response_.set(http::field::cache_control, "no-store");
    response_.set("Content-Security-Policy", content_policy);
    response_.prepare_payload();
    http::async_write(socket(), response_, then(&Connection::close));
  }

  void upgrade(std::size_t /*bytes*/) {
    // Pointer events are a few bytes each, and must not wait for more.
    socket().set_option(tcp::no_delay(true));
    vnc_.set_option(tcp::no_delay(true));
    browser_.binary(true);
    browser_.auto_fragment(false);
    browser_.async_accept(request_, then(&Connection::relay));
  }

  void relay(std::size_t /*bytes*/) {
    deadline_.cancel();
    read_browser(0);
    read_vnc(0);
  }

  void read_browser(std::size_t /*bytes*/) {
    browser_.async_read_some(asio::buffer(to_vnc_), then(&Connection::write_vnc));
  }
  void write_vnc(std::size_t bytes) {
    asio::async_write(vnc_, asio::buffer(to_vnc_, bytes), then(&Connection::read_browser));
  }

  void read_vnc(std::size_t /*bytes*/) {
    vnc_.async_read_some(asio::buffer(to_browser_), then(&Connection::write_browser));
  }
  void write_browser(std::size_t bytes) {
    browser_.async_write(asio::buffer(to_browser_, bytes), then(&Connection::read_vnc));
  }

  std::shared_ptr<const Service> service_;
  /// Compression is off, since VNC has its own.
  websocket::stream<tcp::socket, false> browser_;
  tcp::socket vnc_;
  asio::steady_timer deadline_;
  boost::beast::flat_buffer buffer_;
  http::request<http::empty_body> request_;
  http::response<http::string_body> response_;
  std::array<char, 4 << 10> to_vnc_{};
  std::array<char, 64 << 10> to_browser_{};
};

/// Serves the site, and a WebSocket that leads to the VNC server, until the sandbox has ended.
/// What the sandbox sends reaches a browser only inside that WebSocket's binary frames.
class Server {
 public:
  /// `browsers` listens on 127.0.0.1, and `clients` for Hutch's own. `init` is a pidfd.
  Server(const Site& site, const Serve& request, Fd browsers, Fd clients, Fd init)
      : service_(std::make_shared<Service>(
            Service{site, {asio::ip::make_address(request.vnc_address), request.vnc_port}})),
        browsers_(loop_, tcp::v4(), browsers.release()),
        clients_(loop_, clients.release()),
        init_(loop_, init.release()) {}

  void run() {
    init_.async_wait(Descriptor::wait_read, [this](Code /*error*/) { loop_.stop(); });
    accept_browser();
    accept_client();
    loop_.run();
  }

 private:
  using Descriptor = asio::posix::stream_descriptor;

  void accept_browser() {
    browsers_.async_accept([this](Code error, tcp::socket browser) {
      if (!error && service_.use_count() <= most_connections) {
        std::make_shared<Connection>(service_, std::move(browser))->start();
      }
      accept_browser();
    });
  }

  void accept_client() {
    clients_.async_wait(Descriptor::wait_read, [this](Code /*error*/) {
      while (Fd client{::accept4(clients_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        send_addresses(Channel(std::move(client), "a client"));
      }
      accept_client();
    });
  }

  void send_addresses(const Channel& client) {
    if (wait_for(BorrowedFd(init_.native_handle()), POLLIN, std::chrono::milliseconds(0))) {
      return;  // The client means a later run of the sandbox, and will start a viewer for that.
    }
    try {
      client.send(service_->site.addresses());
    } catch (const Error&) {
      // The client has gone.
    }
  }

  asio::io_context loop_{1};
  std::shared_ptr<const Service> service_;
  tcp::acceptor browsers_;
  Descriptor clients_;
  Descriptor init_;
};

}  // namespace

void run(Channel& starter) {
  Message message = starter.receive();
  const auto request = message.as<Serve>();
  Fd init = message.take_fd();
  Fd clients = message.take_fd();
  Fd browsers = netns::open_bound_socket({netns::loopback_of(AF_INET), 0}, SOCK_STREAM);
  const Site site(request, netns::SocketAddress::of(browsers).port());
  check(::chdir("/"), "leave the caller's directory");
  drop_privileges();

  // The starter reaps the parent at once, so it is never left with a zombie.
  if (check(::fork(), "create the viewer") == 0) {
    starter.send(site.addresses());
    starter = Channel(Fd(), "nobody");
    Server(site, request, std::move(browsers), std::move(clients), std::move(init)).run();
  }
}

}  // namespace hutch::desktop::viewer
