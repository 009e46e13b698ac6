#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "runtime/desktop/viewer/protocol.hpp"

namespace hutch::desktop::viewer {

/// All that a browser can get from the viewer by plain HTTP. None of it comes from the sandbox.
class Site {
 public:
  struct File {
    std::string_view media_type;
    std::string content;
    bool is_gzipped = false;
  };

  /// Reads all the files, and takes the calling user for the owner. `port` is on 127.0.0.1.
  Site(const Serve& request, std::uint16_t port);

  [[nodiscard]] Addresses addresses() const;
  /// Returns null if there is no such file.
  [[nodiscard]] const File* find(std::string_view path) const;

  [[nodiscard]] bool is_launch(std::string_view path) const { return path == launch_path_; }
  /// Where the launch path leads the client that connected from this port of 127.0.0.1. Any user
  /// but the owner gets a page that asks for the password.
  [[nodiscard]] std::string redirect_for(std::uint16_t client_port) const;

 private:
  std::uint16_t port_;
  uid_t owner_;
  /// It is random because some sandboxes connect to the host's loopback as the owner.
  std::string launch_path_;
  std::string page_with_password_;
  std::map<std::string, File, std::less<>> files_;
};

}  // namespace hutch::desktop::viewer
