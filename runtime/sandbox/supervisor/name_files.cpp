#include "runtime/sandbox/supervisor/name_files.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "runtime/sandbox/process.hpp"

namespace hutch::sandbox {

void write_name_files(const Directory& directory, const Record& record) {
  const auto write = [&](const char* name, const std::string& content) {
    remove_file(directory.fd(), name);
    const Fd file = open_file(directory.fd(), name, O_WRONLY | O_CREAT | O_EXCL, 0644);
    in_context(quote(directory.path()), [&] { write_all(file, content); });
  };
  const auto on_host_network = [&](const char* path) {
    return record.settings.network_mode() == NetworkMode::host
               ? try_read_file(current_directory, path)
               : std::nullopt;
  };
  const std::string hostname = hostname_of(record);
  const std::string hosts =
      on_host_network("/etc/hosts").value_or("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost");
  write("hostname", hostname + "\n");
  write("hosts", fmt::format("{}\n127.0.1.1\t{}\n", hosts, hostname));
  write("resolv.conf", on_host_network("/etc/resolv.conf").value_or(""));
}

}  // namespace hutch::sandbox
