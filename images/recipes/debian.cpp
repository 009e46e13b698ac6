#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "images/host/apt.hpp"
#include "images/host/package_hosts.hpp"
#include "images/host/program.hpp"
#include "images/labels.hpp"
#include "images/recipes/recipes.hpp"
#include "images/stream/tar_writer.hpp"

namespace hutch::images {
namespace {

/// apt needs some source, so the mirrors stay, but without their passwords. A build's step.sh looks
/// for the comment. The empty files are mount points, which each start would otherwise create.
constexpr std::string_view forget_host =
    R"(cd "$1/etc" && rm -f */*.d/99mmdebstrap && : >hostname >hosts >resolv.conf && )"
    R"(sed -i -e '1i # hutch build replaces these with the mirrors of its host.' )"
    R"(-e 's#//[^/ ]*@#//#' apt/sources.list)";

constexpr const char* default_security_mirror = "http://security.debian.org/debian-security";

/// The user never named Debian's own server, and a closed network cannot reach it, so we explain.
std::string advice_on_fallback(const std::string& debian) {
  std::vector<std::string> tried;
  for (const std::string& candidate : security_candidates(debian)) {
    const auto url = Url::parse(candidate);
    tried.push_back(quote(url ? url->text_without_userinfo() : candidate));
  }
  return fmt::format(
      "\nThe suite bookworm-security was not found at {}, so it was to come from {}. If that is "
      "out of reach, add the suite to the mirror, or a source for it to the host's apt",
      join(tried, " or "), default_security_mirror);
}

struct Choice {
  AptMirrors mirrors;
  /// What to add to the error if the build fails.
  std::string advice{};
};

/// No image is built without the security updates, wherever the rest comes from.
Choice choose_mirrors(const std::string& chosen, const std::string& directory) {
  AptMirrors mirrors = choose_apt_mirrors(chosen);
  if (mirrors.debian.empty()) {
    fail(ErrorCode::unsupported,
         "apt on this host names no Debian mirror; use 'hutch pull --mirror URL IMAGE'");
  }
  std::string& security = mirrors.debian_security;
  if (!chosen.empty() || security.empty()) {
    security = find_security_mirror(mirrors.debian, security, directory);
  }
  if (security.empty()) {
    security = default_security_mirror;
    return {mirrors, advice_on_fallback(mirrors.debian)};
  }
  return {mirrors};
}

void write_additions(BorrowedFd directory, const DebianAdditions& additions) {
  replace_file(directory, "script", additions.script, Durability::cached);
  const Fd output = open_file(directory, "files.tar", O_WRONLY | O_CREAT | O_EXCL, 0600);
  TarWriter tar(output);
  for (const auto& [path, content, mode] : additions.files) {
    tar.add({.path = path, .metadata = Metadata{S_IFREG | mode}, .size = content.size()}, content);
  }
  tar.finish();
}

}  // namespace

std::string bootstrap_debian(const RecipeContext& context, const DebianAdditions& additions) {
  if (output_if_installed({"mmdebstrap", "--version"}).empty()) {
    fail(ErrorCode::unsupported, "PATH has no mmdebstrap; install the package mmdebstrap");
  }
  const std::string directory = read_link(current_directory, proc_path(context.directory));
  // The host's proxies and certificates serve the build. They may hold passwords, so they travel in
  // a file, and a hook takes them out of the image along with the host's name and resolver.
  replace_file(context.directory, "apt.conf", host_apt_transport(), Durability::cached);
  write_additions(context.directory, additions);
  const std::string add =
      R"(tar -C "$1" -xmf "$RECIPE_DIR/files.tar" && sh -e "$RECIPE_DIR/script" "$1")";

  // In this mode, mmdebstrap has its own mount namespace, so no mount outlives it.
  std::vector<std::string> argv = {"env",
                                   "TMPDIR=" + directory,
                                   "RECIPE_DIR=" + directory,
                                   "mmdebstrap",
                                   "--mode=unshare",
                                   "--variant=minbase",
                                   "--aptopt=" + directory + "/apt.conf",
                                   "--dpkgopt=force-unsafe-io",  // The store syncs it once.
                                   "--customize-hook=" + add,
                                   fmt::format("--customize-hook={}", forget_host),
                                   "bookworm",
                                   directory + "/" + rootfs_tar};
  for (const std::string& package : additions.packages) {
    argv.push_back("--include=" + package);
  }
  const auto [mirrors, advice] = choose_mirrors(context.package_mirror, directory);
  argv.push_back(fmt::format("deb {} bookworm main", mirrors.debian));
  argv.push_back(fmt::format("deb {} bookworm-security main", mirrors.debian_security));
  if (const ProgramResult result = run_program(argv); !result.succeeded) {
    fail(ErrorCode::failed, "mmdebstrap failed:\n  {}{}", result.error_text(), advice);
  }
  return list_package_hosts(mirrors.debian + "\n" + mirrors.debian_security);
}

RunConfig make_base(const RecipeContext& context) {
  return {.cmd = {"bash"}, .labels = {{label::package_hosts, bootstrap_debian(context, {})}}};
}

}  // namespace hutch::images
