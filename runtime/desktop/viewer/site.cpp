#include "runtime/desktop/viewer/site.hpp"

#include <netinet/in.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

namespace hutch::desktop::viewer {
namespace {

/// A browser keeps what follows the '#' out of requests, and so out of logs.
constexpr std::string_view page = "/vnc.html#autoconnect=1&resize=scale";

/// Browsers need these types. They recognize pictures, fonts and sounds by their content.
std::string_view media_type_of(const std::string& extension) {
  static const std::map<std::string_view, std::string_view> types = {{".css", "text/css"},
                                                                     {".html", "text/html"},
                                                                     {".js", "text/javascript"},
                                                                     {".svg", "image/svg+xml"}};
  const auto found = types.find(extension);
  return found != types.end() ? found->second : "application/octet-stream";
}

/// The user whose socket connects one port of 127.0.0.1 to another. TCP has no SO_PEERCRED.
std::optional<uid_t> user_of_connection(std::uint16_t from, std::uint16_t to) {
  // The state 01 is ESTABLISHED. The kernel shows a socket that its process has closed as root's.
  const std::string wanted =
      fmt::format(": {0:08X}:{1:04X} {0:08X}:{2:04X} 01 ", htonl(INADDR_LOOPBACK), from, to);
  const std::string table = read_file(current_directory, "/proc/net/tcp");
  const std::size_t start = table.find(wanted);
  if (start == std::string::npos) {
    return std::nullopt;
  }
  std::istringstream fields(table.substr(start + wanted.size()));
  std::string queues;
  std::string timer;
  std::string retransmits;
  std::string user;
  fields >> queues >> timer >> retransmits >> user;
  return parse_integer<uid_t>(user);
}

}  // namespace

Site::Site(const Serve& request, std::uint16_t port)
    : port_(port),
      owner_(::geteuid()),
      launch_path_("/launch/" + random_hex(32)),
      page_with_password_(fmt::format("{}&password={}", page, percent_encode(request.password))) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(request.pages)) {
    if (entry.is_regular_file()) {
      std::filesystem::path name = entry.path().string().substr(request.pages.size());
      const bool is_gzipped = name.extension() == ".gz";
      if (is_gzipped) {
        name.replace_extension();
      }
      files_[name] = {media_type_of(name.extension()), read_file(current_directory, entry.path()),
                      is_gzipped};
    }
  }
}

Addresses Site::addresses() const {
  const std::string origin = fmt::format("http://127.0.0.1:{}", port_);
  return {origin + page_with_password_, origin + launch_path_};
}

const Site::File* Site::find(std::string_view path) const {
  const auto found = files_.find(path);
  return found != files_.end() ? &found->second : nullptr;
}

std::string Site::redirect_for(std::uint16_t client_port) const {
  return user_of_connection(client_port, port_) == owner_ ? page_with_password_ : std::string(page);
}

}  // namespace hutch::desktop::viewer
