#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "images/program.hpp"
#include "images/recipes/recipes.hpp"
#include "images/stream/tar_writer.hpp"

namespace hutch::images {
namespace {

struct Mirrors {
  std::string main;
  std::string security;
};

std::string output_if_installed(const std::vector<std::string>& argv) {
  try {
    return run_program(argv).output;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) {
      throw;
    }
    return {};
  }
}

/// Labels tell Debian's own archives from a vendor's, but only after 'apt-get update'. Before it,
/// the suites that only Debian has must do.
Mirrors find_host_mirrors() {
  Mirrors mirrors;
  const std::string format = "--format=$(REPO_URI) $(RELEASE) $(LABEL)";
  const std::string sources =
      output_if_installed({"apt-get", "indextargets", format}) +
      output_if_installed({"apt-get", "indextargets", "--no-release-info", format});
  for (const std::string_view line : split(sources, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() != 3) {
      continue;
    }
    if (mirrors.main.empty() && (fields[2] == "Debian" || fields[1] == "bookworm-updates")) {
      mirrors.main = fields[0];
    }
    if (mirrors.security.empty() &&
        (fields[2] == "Debian-Security" || fields[1] == "bookworm-security")) {
      mirrors.security = fields[0];
    }
  }
  if (mirrors.main.empty()) {
    fail(ErrorCode::unsupported,
         "apt on this host names no Debian mirror; use 'hutch pull --mirror URL IMAGE'");
  }
  return mirrors;
}

std::vector<std::string> apt_sources(const std::string& chosen_mirror) {
  if (printable(chosen_mirror) != chosen_mirror ||
      chosen_mirror.find_first_of(" [#") != std::string::npos) {
    fail(ErrorCode::invalid_argument, "{} is not the URL of a mirror", quote(chosen_mirror));
  }
  const Mirrors mirrors = chosen_mirror.empty() ? find_host_mirrors() : Mirrors{chosen_mirror};
  std::vector<std::string> sources = {fmt::format("deb {} bookworm main", mirrors.main)};
  if (!mirrors.security.empty()) {
    sources.push_back(fmt::format("deb {} bookworm-security main", mirrors.security));
  }
  return sources;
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

void bootstrap_debian(const Workshop& workshop, const DebianAdditions& additions) {
  if (output_if_installed({"mmdebstrap", "--version"}).empty()) {
    fail(ErrorCode::unsupported, "PATH has no mmdebstrap; install the package mmdebstrap");
  }
  const std::string directory = read_link(current_directory, proc_path(workshop.directory));
  // The host's proxies and certificates serve the build. They may hold passwords, so they travel in
  // a file, and the hook takes them out of the image along with the host's name and resolver.
  replace_file(
      workshop.directory, "apt.conf",
      output_if_installed({"apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https"}),
      Durability::cached);
  write_additions(workshop.directory, additions);
  const std::string add =
      R"(tar -C "$1" -xmf "$WORKSHOP/files.tar" && sh -e "$WORKSHOP/script" "$1")";
  const std::string hook =
      R"(cd "$1/etc" && rm -f */*.d/99mmdebstrap && : >hostname && : >resolv.conf)";

  // In this mode its mounts are in a namespace of its own, so none outlives it.
  std::vector<std::string> argv = {"env",
                                   "TMPDIR=" + directory,
                                   "WORKSHOP=" + directory,
                                   "mmdebstrap",
                                   "--mode=unshare",
                                   "--variant=minbase",
                                   "--aptopt=" + directory + "/apt.conf",
                                   "--dpkgopt=force-unsafe-io",  // The store syncs it once.
                                   "--include=" + join(additions.packages, ","),
                                   "--customize-hook=" + add,
                                   "--customize-hook=" + hook,
                                   "bookworm",
                                   directory + "/" + rootfs_tar};
  std::ranges::copy(apt_sources(workshop.package_mirror), std::back_inserter(argv));
  if (const ProgramResult result = run_program(argv); !result.succeeded) {
    fail(ErrorCode::failed, "mmdebstrap failed:\n  {}", result.complaint());
  }
}

RunConfig make_base(const Workshop& workshop) {
  bootstrap_debian(workshop, {});
  return {.cmd = {"bash"}};
}

}  // namespace hutch::images
