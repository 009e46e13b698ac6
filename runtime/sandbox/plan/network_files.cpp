#include "runtime/sandbox/plan/network_files.hpp"

#include <unistd.h>

#include <functional>
#include <set>

#include "base/debug.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch::sandbox {
namespace {

constexpr const char* hosts_file = "hosts";
constexpr const char* resolver_file = "resolv.conf";
constexpr const char* lent_network_file = "network-lent";
/// What the hostname stands for while the sandbox is on no shared network.
constexpr const char* lone_hostname_address = "127.0.1.1";
constexpr int largest_name_file = 1 << 20;

/// A running sandbox can take a lease on these files, and a plain open would wait for that.
Fd open_name_file(const Directory& directory, const char* name, int access) {
  return open_file(directory.fd(), name, access | O_NONBLOCK);
}

/// A mount follows the file and not its name, so the file cannot be replaced.
void edit_in_place(const Directory& directory, const char* name,
                   const std::function<void(std::string&)>& edit) {
  in_context(fmt::format("the sandbox's /etc/{}", name), [&] {
    const Fd file = open_name_file(directory, name, O_RDWR);
    if (status_of(file).st_size > largest_name_file) {
      return;
    }
    std::string content = read_all(file, largest_name_file);
    edit(content);
    check(::lseek(file.get(), 0, SEEK_SET), "rewind it");
    write_all(file, content);
    check(::ftruncate(file.get(), static_cast<off_t>(content.size())), "shorten it");
  });
}

std::string own_hosts_line(const Record& record, const std::string& address) {
  return fmt::format("\n{}\t{}\n", address, own_names_of(record));
}

/// Leaves the newline that ends the line before. Returns false if there is no such line.
bool erase_hosts_line(const std::string& line, std::string& content) {
  const std::size_t start = content.find(line);
  if (start != std::string::npos) {
    content.erase(start, line.size() - 1);
  }
  return start != std::string::npos;
}

void append_hosts_line(const std::string& line, std::string& content) {
  content += line.substr(content.ends_with('\n') ? 1 : 0);
}

}  // namespace

void add_own_address(const Directory& directory, const Record& record, const std::string& address) {
  edit_in_place(directory, hosts_file, [&](std::string& content) {
    erase_hosts_line(own_hosts_line(record, lone_hostname_address), content);
    append_hosts_line(own_hosts_line(record, address), content);
  });
}

void remove_own_address(const Directory& directory, const Record& record,
                        const std::string& address) {
  try {
    edit_in_place(directory, hosts_file, [&](std::string& content) {
      if (erase_hosts_line(own_hosts_line(record, address), content) &&
          !is_network_member(record.settings)) {
        append_hosts_line(own_hosts_line(record, lone_hostname_address), content);
      }
    });
  } catch (const Error& error) {
    HUTCH_DEBUG("{}", error.message());
  }
}

void update_resolver_config(const Directory& directory, const Record& before, const Record& after) {
  if (resolver_config(before) == resolver_config(after)) {
    return;
  }
  edit_in_place(directory, resolver_file, [&](std::string& content) {
    if (content == resolver_config(before)) {
      content = resolver_config(after);
    }
  });
}

void borrow_network_files(const Directory& directory, const Directory& lender) {
  open_file(lender.fd(), lent_network_file, O_WRONLY | O_CREAT, 0600);
  edit_in_place(directory, resolver_file, [&](std::string& content) {
    content = read_all(open_name_file(lender, resolver_file, O_RDONLY), largest_name_file);
  });
  edit_in_place(directory, hosts_file, [&](std::string& content) {
    std::string merged = read_all(open_name_file(lender, hosts_file, O_RDONLY), largest_name_file);
    const std::string theirs = merged;
    const std::vector<std::string_view> lines = split(theirs, '\n');
    const std::set<std::string_view> known(lines.begin(), lines.end());
    for (const std::string_view line : split(content, '\n')) {
      if (!known.contains(line)) {
        merged.append(merged.ends_with('\n') ? "" : "\n").append(line) += '\n';
      }
    }
    content = std::move(merged);
  });
}

bool take_lent_mark(const Directory& directory) noexcept {
  return ::unlinkat(directory.fd().get(), lent_network_file, 0) == 0;
}

}  // namespace hutch::sandbox
