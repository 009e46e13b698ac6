#include "runtime/agent/parcels.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/io.hpp"
#include "base/privilege.hpp"
#include "base/sync_tree.hpp"
#include "runtime/agent/written_files.hpp"
#include "runtime/sandbox/client/consistency.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/sandbox/state/volumes.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/layers.hpp"

namespace hutch::agent {
namespace {

using sandbox::snapshots_area;

/// Begins a sandbox that goes to another host. Its record follows, and then its trees.
struct Parcel {
  std::uint32_t record_size = 0;
  std::uint16_t is_fork = 0;
  /// overlayfs keeps its marks in other xattrs for root than for a user.
  std::uint16_t is_roots = 0;
};

std::vector<std::string> trees_of(const Files& files) {
  std::vector<std::string> trees = {files.upper};
  if (!files.workspace.empty()) {
    trees.push_back(files.workspace);
  }
  trees.insert(trees.end(), files.volumes.begin(), files.volumes.end());
  return trees;
}

/// Adds the trees that are under no disk limit. A fork has none of its source's snapshots.
void add_other_trees(std::vector<std::string>& trees, const sandbox::Store& store,
                     const sandbox::Directory& directory, const sandbox::Record& record,
                     bool is_fork) {
  std::ranges::move(resources_of(store, record), std::back_inserter(trees));
  if (!is_fork) {
    ensure_directory(directory.fd(), snapshots_area, 0700);
    trees.push_back(fmt::format("{}/{}", directory.path(), snapshots_area));
  }
}

void require_portable(const sandbox::Record& record) {
  const sandbox::Settings& settings = record.settings;
  const auto refuse_if = [&](bool condition, std::string_view what) {
    if (condition) {
      fail(ErrorCode::unsupported, "the sandbox {} cannot go to another host, since it uses {}",
           quote(record.name), what);
    }
  };
  for (const spec::Mount& mount : record.mounts()) {
    refuse_if(mount.type == "volume" && !sandbox::is_own_volume(mount), "a shared volume");
  }
  refuse_if(!settings.session.resources.memory_stores.empty(), "a memory store");
  refuse_if(sandbox::is_network_member(settings), "a shared network");
  refuse_if(!settings.namespaces.shared.empty() || !sandbox::network_lender_of(settings).empty(),
            "a namespace of another sandbox");
}

bool has_layers(const Files& files) {
  return std::ranges::any_of(trees_of(files), workspace::lies_on_layers);
}

/// The other host has none of our shared layers, so what lies on them is first copied whole.
class WholeCopies {
 public:
  WholeCopies(const sandbox::Store& store, const Locked& source) : store_(store), source_(source) {}

  Files of_files(const Files& files) { return has_layers(files) ? copy(files, "own") : files; }

  /// Returns the directory that holds them all.
  std::string of_snapshots() {
    const auto all =
        workspace::read_from_each(source_.directory.fd(), snapshots_area, created_file);
    if (std::ranges::none_of(
            all, [&](const auto& one) { return has_layers(snapshot_files(source_, one.first)); })) {
      return fmt::format("{}/{}", source_.directory.path(), snapshots_area);
    }
    for (const auto& [name, created] : all) {
      const std::string place = fmt::format("{}/{}", snapshots_area, name);
      copy(snapshot_files(source_, name), place);
      replace_file(open_directory(draft().fd(), place), created_file, created, Durability::cached);
    }
    return fmt::format("{}/{}", draft().path(), snapshots_area);
  }

 private:
  const workspace::Draft& draft() { return draft_ ? *draft_ : draft_.emplace(store_.directory()); }

  Files copy(const Files& files, const std::string& place) {
    Files whole = files_in(fmt::format("{}/{}", draft().path(), place), source_.record);
    perform_as_root(make_whole_clone_job(store_, source_.record, files, whole));
    return whole;
  }

  const sandbox::Store& store_;
  const Locked& source_;
  std::optional<workspace::Draft> draft_;
};

void send_parcel(const sandbox::Store& store, const Locked& source, const Files& files,
                 const sandbox::Record& record, bool is_fork, BorrowedFd socket) {
  require_portable(record);
  const std::string json = encode(record);
  const Parcel parcel{static_cast<std::uint32_t>(json.size()), static_cast<std::uint16_t>(is_fork),
                      static_cast<std::uint16_t>(is_host_root())};
  send_all(socket, {reinterpret_cast<const char*>(&parcel), sizeof parcel});
  send_all(socket, json);
  WholeCopies whole(store, source);
  workspace::Pack job{trees_of(whole.of_files(files))};
  add_other_trees(job.directories, store, source.directory, source.record, is_fork);
  if (!is_fork) {
    job.directories.back() = whole.of_snapshots();
  }
  perform_as_root(job, socket);
}

void receive_exactly(BorrowedFd socket, std::span<char> buffer) {
  while (!buffer.empty()) {
    const std::size_t count = read_some(socket, buffer);
    if (count == 0) {
      throw Error(ErrorCode::failed, "the other host stopped early", EPIPE);
    }
    buffer = buffer.subspan(count);
  }
}

}  // namespace

void send_whole(const sandbox::Handle& sandbox, BorrowedFd socket) {
  sandbox::read_files(sandbox, sandbox::Consistency::no_copies_in, [&](const Locked& locked) {
    if (locked.running) {
      fail(ErrorCode::conflict, "the sandbox {} is running; stop it first",
           quote(locked.record.name));
    }
    const Files files = current_files(sandbox.store(), locked);
    send_parcel(sandbox.store(), locked, files, locked.record, false, socket);
  });
}

void send_fork(const sandbox::Handle& source, const std::string& name,
               const std::optional<std::string>& snapshot, BorrowedFd socket) {
  sandbox::check_session_id(name);
  sandbox::Record model = record_for_fork(source.current_record());
  model.name = name;
  with_consistent_files(source, snapshot, [&](const Locked& locked, const Files& files) {
    send_parcel(source.store(), locked, files, model, true, socket);
  });
}

sandbox::Handle receive(const sandbox::Store& store, const std::vector<std::string>& image_stores,
                        BorrowedFd socket) {
  Parcel parcel;
  receive_exactly(socket, {reinterpret_cast<char*>(&parcel), sizeof parcel});
  if (parcel.record_size > default_file_limit) {
    fail(ErrorCode::invalid_argument, "what the other host sent is not a sandbox");
  }
  if ((parcel.is_roots != 0) != is_host_root()) {
    fail(ErrorCode::unsupported, "a sandbox cannot go between root's store and a rootless one");
  }
  std::string json(parcel.record_size, '\0');
  receive_exactly(socket, json);
  sandbox::Record model = sandbox::decode_record(json);
  sandbox::check_session_id(model.name);
  model.image_stores = image_stores;
  const bool is_fork = parcel.is_fork != 0;
  const auto unpack = [&](const sandbox::Directory& directory, const sandbox::Record& record) {
    workspace::Pack job{trees_of(claim_files(store, directory, record)), true};
    for (const std::string& tree : job.directories) {
      sandbox::join_disk_limit(record, ensure_directory(current_directory, tree, 0700));
    }
    add_other_trees(job.directories, store, directory, record, is_fork);
    perform_as_root(job, socket);
    for (const auto& snapshot :
         workspace::read_from_each(directory.fd(), snapshots_area, created_file)) {
      make_shareable(
          store, record,
          files_in(fmt::format("{}/{}/{}", directory.path(), snapshots_area, snapshot.first),
                   record));
    }
    ensure_directory(directory.fd(), "work", 0700);
    // The sender of a whole sandbox is about to delete the only other copy.
    if (!is_fork) {
      for (const std::string& tree : job.directories) {
        sync_tree(open_directory(current_directory, tree));
        check(::fsync(open_directory(current_directory, tree + "/..").get()), "sync the store");
      }
    }
  };
  const auto adopted = sandbox::try_adopt(store, model, is_fork, unpack);
  if (!adopted) {
    fail_session_exists(model.name);
  }
  return *adopted;
}

}  // namespace hutch::agent
