#include <sys/stat.h>

#include <array>
#include <deque>

#include "base/base64.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/routes.hpp"
#include "runtime/view/container.hpp"
#include "runtime/view/summary_text.hpp"

// A container's files as tars: /containers/{}/archive and /containers/{}/export.
namespace hutch::docker {
namespace {

using std::filesystem::file_type;

/// As in Docker, a relative path starts at the root, and not at the working directory.
std::string archive_path_of(const Request& request) {
  const std::string path = request.text("path");
  if (path.empty()) {
    fail(ErrorCode::invalid_argument, "bad parameter: path cannot be empty");
  }
  return path.starts_with('/') ? path : "/" + path;
}

[[noreturn]] void fail_no_such_file(const Call& call) {
  fail(ErrorCode::not_found, "Could not find the file {} in container {}",
       printable(call.request.text("path")), printable(call.name));
}

/// Go's os.FileMode, which has the type and the special bits in places of its own.
std::uint32_t go_file_mode(const FileInfo& file) {
  const auto mode = static_cast<std::uint32_t>(file.mode);
  const auto bit = [](bool is_set, unsigned position) { return is_set ? 1U << position : 0U; };
  return (mode & ACCESSPERMS) | bit(file.type == file_type::directory, 31) |
         bit(file.type == file_type::symlink, 27) | bit(file.type == file_type::fifo, 25) |
         bit(file.type == file_type::block || file.type == file_type::character, 26) |
         bit(file.type == file_type::character, 21) | bit(file.type == file_type::socket, 24) |
         bit((mode & S_ISUID) != 0, 23) | bit((mode & S_ISGID) != 0, 22) |
         bit((mode & S_ISVTX) != 0, 20);
}

/// Returns where `path` leads, with no symlink left in it. Its end need not exist. The result is
/// only shown: a copy resolves its path itself.
std::string follow_all_links(const Sandbox& sandbox, const std::string& path) {
  // Each lookup is a request to the sandbox, whose links choose how many there are.
  constexpr int most_lookups = 256;
  std::deque<std::string> left;
  const auto prepend = [&](std::string_view text) {
    const std::vector<std::string_view> names = split(text, '/');
    left.insert(left.begin(), names.begin(), names.end());
  };
  prepend(path);
  std::filesystem::path reached = "/";
  for (int lookups = 0; !left.empty();) {
    const std::string name = std::move(left.front());
    left.pop_front();
    if (name.empty() || name == "." || name == "..") {
      reached = name == ".." ? reached.parent_path() : reached;
      continue;
    }
    if (++lookups > most_lookups) {
      throw system_error(ELOOP, fmt::format("follow {}", quote(path)));
    }
    const Result<std::optional<FileInfo>> file = sandbox.stat(reached / name);
    if (!file || !*file || (*file)->type != file_type::symlink) {
      reached /= name;
      continue;
    }
    const std::string& target = (*file)->link_target;
    reached = target.starts_with('/') ? "/" : reached;
    prepend(target);
  }
  return reached;
}

void add_path_stat(Call& call, const Sandbox& sandbox, const std::string& path) {
  const std::optional<FileInfo> file = unwrap(sandbox.stat(path));
  if (!file) {
    fail_no_such_file(call);
  }
  const Json status = {
      {"name", path == "/" ? path : file->name},
      {"size", file->size},
      {"mode", go_file_mode(*file)},
      {"mtime", view::object_time(file->modified)},
      {"linkTarget", file->type == file_type::symlink ? follow_all_links(sandbox, path) : ""}};
  call.response.add_header("X-Docker-Container-Path-Stat",
                           to_base64(status.dump(-1, ' ', false, Json::error_handler_t::replace)));
}

void describe_archive(Call& call) {
  const std::string path = archive_path_of(call.request);
  add_path_stat(call, call.engine.find_container(call.name), path);
  call.response.send(200);
}

void send_archive(Call& call) {
  const std::string path = archive_path_of(call.request);
  const Sandbox sandbox = call.engine.find_container(call.name);
  add_path_stat(call, sandbox, path);
  call.response.write_through(
      tar_type, [&](BorrowedFd tar) { unwrap(sandbox.copy_tar_out(path, tar.get())); });
}

void receive_archive(Call& call) {
  const std::string path = archive_path_of(call.request);
  const Sandbox sandbox = call.engine.find_container(call.name);
  // Despite its name, copyUIDGID gives the files to the container's user, if that has one.
  const bool is_for_user = call.request.flag("copyUIDGID") &&
                           !view::inspect(sandbox).at("Config").value("User", "").empty();
  const UnpackOptions options{
      .keep_owners = !is_for_user, .skip_unmapped_owners = true, .follow_links = true};
  try {
    call.request.read_through(
        [&](BorrowedFd tar) { unwrap(sandbox.copy_tar_in(tar.get(), path, options)); });
  } catch (const Error& error) {
    if (error.error_number() == EROFS) {
      throw StatusError(403, error.message());
    }
    if (error.code() == ErrorCode::not_found && !unwrap(sandbox.stat(path + "/"))) {
      fail_no_such_file(call);
    }
    throw;
  }
  call.response.send(200);
}

void send_export(Call& call) {
  const Sandbox sandbox = call.engine.find_container(call.name);
  call.response.write_through(
      tar_type, [&](BorrowedFd tar) { unwrap(sandbox.export_rootfs(ArchiveFile(tar.get()))); });
}

}  // namespace

Routes archive_routes() {
  static constexpr std::array routes = {Route{"HEAD", "/containers/{}/archive", describe_archive},
                                        Route{"GET", "/containers/{}/archive", send_archive},
                                        Route{"PUT", "/containers/{}/archive", receive_archive},
                                        Route{"GET", "/containers/{}/export", send_export}};
  return routes;
}

}  // namespace hutch::docker
