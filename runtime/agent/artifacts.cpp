#include "runtime/agent/artifacts.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/output_file.hpp"
#include "base/path.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "images/digest.hpp"
#include "runtime/agent/artifact_helper.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/sandbox/client/transfer.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/workspace/draft.hpp"

// A version is a directory with its content and its record. Once it is deleted, the directory stays
// and keeps the number taken.
namespace hutch {
HUTCH_JSON_OBJECT(Artifact, key("session_id", self.session_id), key("name", self.name),
                  key("version", self.version), key("size", self.size), key("digest", self.digest),
                  key("created", self.created))
}  // namespace hutch

namespace hutch::agent {
namespace {

constexpr const char* artifacts_area = "artifacts";
constexpr const char* record_file = "artifact.json";
constexpr const char* content_file = "content";
constexpr std::uint64_t largest_artifact = std::uint64_t{4} << 30;

std::string session_path(const std::string& session_id) {
  return fmt::format("{}/{}", artifacts_area, images::Digest::of(session_id).hex());
}

std::string version_name(const std::string& name, int version) {
  return fmt::format("{}.{}", images::Digest::of(name).hex(), version);
}

std::string path_of(const Artifact& artifact, const char* file) {
  return fmt::format("{}/{}/{}", session_path(artifact.session_id),
                     version_name(artifact.name, artifact.version), file);
}

/// The name may become that of a file on the host.
void check_artifact_name(const std::string& name) {
  if (name.empty() || name.size() > NAME_MAX || printable(name) != name || name == "." ||
      name == ".." || name.find('/') != std::string::npos) {
    fail(ErrorCode::invalid_argument,
         "the artifact's name {} must be a file's name, in UTF-8 and without control characters",
         quote(name.substr(0, NAME_MAX)));
  }
  if (const std::size_t at = name.rfind('@');
      at != std::string::npos && parse_integer<int>(name.substr(at + 1))) {
    fail(ErrorCode::invalid_argument, "the name {} would read as a version; choose another",
         quote(name));
  }
}

/// A damaged record has only the version that its directory's name gives, and no digest.
Artifact parse_artifact(const std::string& directory, const std::string& text) {
  try {
    if (auto artifact = parse_json(text).get<Artifact>();
        version_name(artifact.name, artifact.version) == directory && !artifact.digest.empty()) {
      return artifact;
    }
  } catch (const Json::exception&) {
    // One damaged record must not hide the others.
  }
  return {.session_id = "(damaged)",
          .name = "(damaged)",
          .version = parse_integer<int>(cut(directory, '.').after.value_or("")).value_or(0)};
}

/// Returns the versions, oldest first. Throws if there is none.
std::vector<Artifact> versions_of(const sandbox::Store& store, const std::string& session_id,
                                  const std::string& name) {
  std::vector<Artifact> versions;
  for (const auto& [directory, text] :
       workspace::read_from_each(store.directory().fd(), session_path(session_id), record_file)) {
    if (Artifact one = parse_artifact(directory, text);
        version_name(name, one.version) == directory) {
      one.session_id = session_id;
      one.name = name;
      versions.push_back(std::move(one));
    }
  }
  std::ranges::sort(versions, {}, &Artifact::version);
  if (versions.empty()) {
    fail(ErrorCode::not_found, "the session {} has no artifact {}; see 'hutch artifact ls'",
         quote(session_id), quote(name));
  }
  return versions;
}

std::string choose_destination(const std::string& host_path, const std::string& name) {
  copy::check_paths(name, host_path);
  const Fd existing = try_open_file(current_directory, host_path, O_PATH);
  const bool is_directory =
      host_path.ends_with('/') || (existing && S_ISDIR(status_of(existing).st_mode));
  std::string path = is_directory ? fmt::format("{}/{}", host_path, name) : host_path;
  if (is_directory || !existing) {
    ensure_directory(current_directory, split_path(path).parent, 0777);
  }
  // The sandbox chose the name, so it must not lead through a link that a copy out of it left.
  if (const auto status = is_directory ? try_status_of(current_directory, path) : std::nullopt;
      status && !S_ISREG(status->st_mode)) {
    fail(ErrorCode::conflict, "{} exists, and is not a regular file", quote(path));
  }
  return path;
}

/// Returns the digest of what it wrote to `file`.
std::string run_artifact_helper(BorrowedFd input, BorrowedFd file,
                                std::vector<std::string> arguments = {}) {
  auto [channel, theirs] = Channel::open_to("hutch-artifact");
  arguments.insert(arguments.begin(), helper_path("hutch-artifact"));
  Child helper =
      spawn({.argv = std::move(arguments), .fds = {input, file, {}, theirs}, .logs = true});
  theirs.reset();
  wait_interruptibly(channel.fd());
  std::string digest = channel.expect<ArtifactWritten>().digest;
  helper.wait();
  return digest;
}

}  // namespace

Artifact save_artifact(const sandbox::Handle& sandbox, const std::string& path,
                       const std::string& name) {
  const sandbox::Record& record = sandbox.record();
  record.require_intact();
  copy::check_paths(path, "-");
  Artifact artifact{.session_id = record.name, .name = name.empty() ? split_path(path).name : name};
  check_artifact_name(artifact.name);

  const StoreDirectory& store = sandbox.store().directory();
  const workspace::Draft draft(store);
  const Fd content = open_file(draft.fd(), content_file, O_RDWR | O_CREAT | O_EXCL, 0400);
  const std::uint64_t limit =
      std::min(largest_artifact, record.settings.session.disk_limit.value_or(largest_artifact));
  sandbox::copy_out_file(
      sandbox, sandbox::resolve_guest_path(record, path), [&](BorrowedFd stream) {
        artifact.digest = run_artifact_helper(stream, content, {std::to_string(limit)});
      });
  artifact.size = status_of(content).st_size;

  ensure_directory(store.fd(), artifacts_area, 0700);
  const Fd versions = ensure_directory(store.fd(), session_path(record.name), 0700);
  do {
    while (try_status_of(versions, version_name(artifact.name, ++artifact.version))) {
    }
    artifact.created = format_time(now_in_nanoseconds());
    replace_file(draft.fd(), record_file, Json(artifact).dump(), Durability::synced, 0400);
  } while (!draft.try_publish(versions, version_name(artifact.name, artifact.version)));
  return artifact;
}

std::vector<Artifact> list_artifacts(const sandbox::Store& store,
                                     const std::optional<std::string>& session_id) {
  const BorrowedFd top = store.directory().fd();
  std::vector<Artifact> found;
  const auto add_session = [&](const std::string& path) {
    for (const auto& [directory, text] : workspace::read_from_each(top, path, record_file)) {
      found.push_back(parse_artifact(directory, text));
    }
  };
  if (session_id) {
    add_session(session_path(*session_id));
  } else if (const Fd sessions = try_open_file(top, artifacts_area, O_RDONLY | O_DIRECTORY)) {
    for (const std::string& name : list_directory(sessions)) {
      add_session(fmt::format("{}/{}", artifacts_area, name));
    }
  }
  std::ranges::sort(found, {}, [](const Artifact& one) {
    return std::tie(one.session_id, one.name, one.version);
  });
  return found;
}

Artifact get_artifact(const sandbox::Store& store, const std::string& session_id,
                      const std::string& name, std::optional<int> version,
                      const std::string& host_path) {
  const std::vector<Artifact> versions = versions_of(store, session_id, name);
  const auto artifact =
      std::ranges::find(versions, version.value_or(versions.back().version), &Artifact::version);
  if (artifact == versions.end()) {
    fail(ErrorCode::not_found, "the artifact {} has no version {}; its last is {}", quote(name),
         *version, versions.back().version);
  }
  if (artifact->digest.empty()) {
    fail(ErrorCode::failed,
         "the record of {}@{} is damaged, so its content cannot be checked; it is in {}/{}",
         printable(name), artifact->version, printable(store.directory().path()),
         path_of(*artifact, content_file));
  }
  const Fd content = open_file(store.directory().fd(), path_of(*artifact, content_file), O_RDONLY);
  write_output_file(choose_destination(host_path, name), [&](BorrowedFd file) {
    images::Digest::parse(run_artifact_helper(content, file))
        .require(images::Digest::parse(artifact->digest), "the artifact " + quote(name));
  });
  return *artifact;
}

void remove_artifact(const sandbox::Store& store, const std::string& session_id,
                     const std::string& name) {
  const BorrowedFd top = store.directory().fd();
  // The record goes last, so that a removal that is killed can be done again.
  for (const Artifact& artifact : versions_of(store, session_id, name)) {
    remove_file(top, path_of(artifact, content_file));
    remove_file(top, path_of(artifact, record_file));
  }
}

}  // namespace hutch::agent
