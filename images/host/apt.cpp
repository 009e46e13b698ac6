#include "images/host/apt.hpp"

#include <climits>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "images/host/program.hpp"

namespace hutch::images {
namespace {

constexpr const char* apt_helper = "/usr/lib/apt/apt-helper";

std::string_view without_final_slashes(std::string_view url) {
  return url.substr(0, url.find_last_not_of('/') + 1);
}

/// A list in one of the host's files is of no use inside an image, which lacks that file.
std::string resolve_local_list(std::string_view uri) {
  const auto [scheme, path] = cut(uri, ':');
  if (!path || (scheme != "mirror+file" && scheme != "mirror+copy")) {
    return std::string(uri);
  }
  // A list may be compressed.
  return best_listed_mirror(
      run_program({apt_helper, "cat-file", std::string(without_final_slashes(*path))}).output);
}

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
        mirror = resolve_local_list(fields[0]);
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
  AptMirrors mirrors = find_host_mirrors();
  if (!chosen.empty()) {
    mirrors.debian = resolve_local_list(chosen);
  }
  return mirrors;
}

std::string best_listed_mirror(std::string_view list) {
  using Rank = std::pair<bool, unsigned>;
  std::optional<Rank> best_rank;
  std::string best;
  for (const std::string_view line : split(list, '\n')) {
    const auto [url, metadata] = cut(trim(line), '\t');
    if (url.empty() || url.starts_with('#')) {
      continue;
    }
    bool is_partial = false;
    unsigned priority = UINT_MAX;
    for (const std::string_view column : split(metadata.value_or(""), '\t')) {
      for (const std::string_view item : split(column, ' ')) {
        // Every other key limits the files that the mirror is asked for.
        if (const auto [key, value] = cut(item, ':'); value && key == "priority") {
          priority = parse_integer<unsigned>(*value).value_or(UINT_MAX);
        } else if (value) {
          is_partial = true;
        }
      }
    }
    if (const Rank rank{is_partial, priority}; !best_rank || rank < *best_rank) {
      best_rank = rank;
      best = trim(url);
    }
  }
  return best;
}

std::vector<std::string> security_candidates(std::string_view debian) {
  const std::string url(without_final_slashes(debian));
  // Without a path the suffix would name another host, which would get this one's password.
  if (const auto parsed = Url::parse(url);
      parsed && !parsed->host.empty() && !parsed->path.starts_with('/')) {
    return {url};
  }
  return {url + "-security", url};
}

std::string find_security_mirror(std::string_view debian, const std::string& otherwise,
                                 const std::string& directory) {
  for (const std::string& url : security_candidates(debian)) {
    if (run_program({apt_helper, "-oAcquire::Retries=0", "download-file",
                     url + "/dists/bookworm-security/Release", directory + "/Release"})
            .succeeded) {
      return url;
    }
  }
  return otherwise;
}

std::string host_apt_transport() {
  return output_if_installed(
      {"apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https"});
}

}  // namespace hutch::images
