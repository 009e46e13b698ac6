#include "images/host_apt.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/program.hpp"

namespace hutch::images {
namespace {

/// Fills what `mirrors` lacks, from the sources that apt lists with those options.
void add_host_mirrors(std::vector<std::string> options, AptMirrors& mirrors) {
  options.insert(options.begin(),
                 {"apt-get", "indextargets", "--format=$(REPO_URI) $(RELEASE) $(LABEL)"});
  const std::string sources = output_if_installed(options);
  for (const std::string_view line : split(sources, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() != 3) {
      continue;
    }
    const auto take_if = [&](bool suits, std::string& mirror) {
      if (suits && mirror.empty()) {
        mirror = fields[0];
      }
    };
    take_if(fields[2] == "Debian" || fields[1] == "bookworm-updates", mirrors.debian);
    take_if(fields[2] == "Debian-Security" || fields[1] == "bookworm-security",
            mirrors.debian_security);
    take_if(fields[2] == "Ubuntu", mirrors.ubuntu);
  }
}

/// Labels tell a distribution's own archives from a vendor's, but only after 'apt-get update', and
/// apt may take a second to read them. So first come the suites that only Debian 12 has.
AptMirrors find_host_mirrors() {
  AptMirrors mirrors;
  add_host_mirrors(
      {"--no-release-info", "-oDir::State::lists=/nonexistent", "-oDir::State::status=/dev/null"},
      mirrors);
  if (mirrors.debian.empty() || mirrors.debian_security.empty()) {
    add_host_mirrors({}, mirrors);
  }
  return mirrors;
}

}  // namespace

AptMirrors choose_apt_mirrors(const std::string& chosen) {
  if (printable(chosen) != chosen || chosen.find_first_of(" [#") != std::string::npos) {
    fail(ErrorCode::invalid_argument, "{} is not the URL of a mirror", quote(chosen));
  }
  return chosen.empty() ? find_host_mirrors() : AptMirrors{chosen};
}

std::string host_apt_transport() {
  return output_if_installed(
      {"apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https"});
}

}  // namespace hutch::images
