#include <link.h>

#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "images/host/program.hpp"
#include "images/recipes/recipes.hpp"
#include "images/stream/tar_writer.hpp"

namespace hutch::images {
namespace {

template <class T>
std::optional<T> read_struct(std::string_view bytes, std::size_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) {
    return std::nullopt;
  }
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

bool is_static_program(std::string_view program) {
  const auto header = read_struct<ElfW(Ehdr)>(program, 0);
  if (!header || !program.starts_with(ELFMAG)) {
    return false;
  }
  for (std::size_t index = 0; index < header->e_phnum; ++index) {
    const auto segment =
        read_struct<ElfW(Phdr)>(program, header->e_phoff + index * header->e_phentsize);
    if (!segment || segment->p_type == PT_INTERP) {
      return false;
    }
  }
  return true;
}

std::string find_static_busybox() {
  for (const char* name : {"busybox", "busybox.static"}) {
    for (const std::string& path : find_in_path(name)) {
      if (is_static_program(read_file(current_directory, path))) {
        return path;
      }
    }
  }
  fail(ErrorCode::unsupported, "PATH has no static busybox; install the package busybox-static");
}

}  // namespace

RunConfig make_busybox(const RecipeContext& context) {
  const std::string busybox = find_static_busybox();
  const ProgramResult applets = run_program({busybox, "--list"});
  if (!applets.succeeded) {
    fail(ErrorCode::failed, "{} cannot list its applets: {}", quote(busybox), applets.error_text());
  }

  const Fd output = open_file(context.directory, rootfs_tar, O_WRONLY | O_CREAT | O_EXCL, 0600);
  TarWriter tar(output);
  const auto directory = [&](const char* path, mode_t mode = 0755) {
    tar.add({path, Metadata{S_IFDIR | mode}});
  };
  const auto file = [&](const char* path, std::string_view content, mode_t mode = 0644) {
    tar.add({.path = path, .metadata = Metadata{S_IFREG | mode}, .size = content.size()}, content);
  };
  const auto link = [&](const std::string& path, const char* target) {
    tar.add({.path = path, .metadata = Metadata{S_IFLNK | 0777}, .symlink_target = target});
  };

  for (const char* path :
       {"bin", "dev", "etc", "home", "proc", "run", "sys", "usr", "usr/bin", "var"}) {
    directory(path);
  }
  directory("root", 0700);
  directory("tmp", 01777);
  directory("var/tmp", 01777);
  file("etc/passwd",
       "root:x:0:0:root:/root:/bin/sh\n"
       "nobody:x:65534:65534:nobody:/home:/bin/false\n");
  file("etc/group", "root:x:0:\ntty:x:5:\nnogroup:x:65534:\n");
  file("bin/busybox", read_file(current_directory, busybox), 0755);
  for (const std::string_view applet : split(trim(applets.output), '\n')) {
    if (applet != "busybox") {
      link(fmt::format("bin/{}", applet), "busybox");
    }
  }
  link("usr/bin/env", "../../bin/busybox");
  tar.finish();
  return {.cmd = {"sh"}};
}

}  // namespace hutch::images
