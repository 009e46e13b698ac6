#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "base/fd.hpp"
#include "netns/kernel/timer.hpp"

namespace hutch::netns {

/// Ends relayed connections whose client has gone, however long their server would keep them.
///
/// A client that closes its socket sends the same FIN as one that half-closes and waits for its
/// reply. Keepalive probes tell them apart. Once the client is known to have gone, reads from the
/// server reach their end, and what the client sent is still delivered. It is thread-safe.
class Watchdog {
 public:
  /// The event that shows that the client has gone.
  enum class Sign {
    /// Its socket hangs up.
    hang_up,
    /// A timer expires.
    expiry,
  };

  /// Watches one connection. Both descriptors must outlive it.
  class Guard {
   public:
    Guard(Watchdog& watchdog, BorrowedFd client, BorrowedFd server, Sign sign = Sign::hang_up);
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

    /// Returns true if the watchdog may have ended the server's stream.
    [[nodiscard]] bool has_client_gone() const;

   private:
    friend class Watchdog;
    [[nodiscard]] bool arm(int operation, BorrowedFd source, std::uint32_t events) const;
    void on_event(std::uint32_t events);
    [[nodiscard]] bool try_begin_grace() noexcept;

    Watchdog& watchdog_;
    BorrowedFd client_;
    BorrowedFd server_;
    std::uint64_t key_ = 0;
    std::optional<Timer> grace_;
    bool has_client_gone_ = false;
  };

  Watchdog();

  /// When it is readable, call `handle_events`.
  [[nodiscard]] BorrowedFd fd() const { return epoll_; }
  void handle_events();

 private:
  Fd epoll_;
  std::mutex mutex_;
  std::uint64_t last_key_ = 0;
  std::map<std::uint64_t, Guard*> guards_;
};

}  // namespace hutch::netns
