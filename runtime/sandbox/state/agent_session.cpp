#include "runtime/sandbox/state/agent_session.hpp"

#include <linux/capability.h>

#include <algorithm>

#include "base/debug.hpp"
#include "base/interruptible_lock.hpp"
#include "base/kernel.hpp"
#include "base/privilege.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/sandbox/state/memory_watch.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/workspace/memory_store.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::sandbox {

using workspace::MemoryBinding;
using workspace::MemoryStore;
using workspace::Workspace;

Settings join_session(const Store& store, const std::string& name, Settings settings) {
  SessionSettings& session = settings.session;
  session.ephemeral = name.empty() && (settings.auto_remove || settings.remove_on_exit);
  if (const auto existing =
          name.empty() ? std::nullopt : Workspace::try_open(store.directory(), name)) {
    session.agent = true;
    std::vector<MemoryBinding>& bindings = session.resources.memory_stores;
    for (const MemoryBinding& binding : existing->record().memory_stores) {
      if (std::ranges::count(bindings, binding.name, &MemoryBinding::name) == 0) {
        bindings.push_back(binding);
      }
    }
  }
  if (session.agent) {
    check_mounts_beside_workspace(settings.mounts);
    if (session.starts_in_workspace) {
      settings.working_dir = workspace::guest_path;
    }
  }
  return settings;
}

void prepare_session(const Store& store, const Record& record, bool is_new) {
  const SessionSettings& session = record.settings.session;
  if (!session.agent) {
    return;
  }
  for (const MemoryBinding& binding : session.resources.memory_stores) {
    MemoryStore(store.directory(), binding.name).lock();
  }
  Workspace own = Workspace::ensure(store.directory(), record.name, record.id);
  if (is_new) {
    for (const workspace::Resource& upload : session.resources.uploads) {
      own.upload(upload);
    }
  }
  own.add_missing(session.resources);
  own.bind(session.resources.memory_stores);
  if (!may_have_layered_workspace(record) || own.files().is_exposed()) {
    own.files().make_plain();
  }
  own.files().delete_remains();
  move_under_disk_limit(store, record, own.info().path);
  update_memory_history(store, record, MemoryWrites::begin);
}

std::vector<spec::Mount> session_mounts(const std::string& store_path, const Record& record) {
  const SessionSettings& session = record.settings.session;
  if (!session.agent) {
    return {};
  }
  std::vector<spec::Mount> mounts;
  const auto bind = [&](const std::string& below, const std::string& source, bool writable) {
    mounts.push_back({workspace::guest_path + below,
                      "bind",
                      source,
                      {writable ? "rw" : "ro", "idmap", "nosuid", "nodev"}});
  };
  bind("", Workspace::files_path(store_path, record.name), true);
  for (const char* name : workspace::resource_directories) {
    const std::string below = fmt::format("/{}", name);
    bind(below, Workspace::path_of(store_path, record.name) + below, false);
  }
  const std::string memories = fmt::format("/{}", workspace::memories_directory);
  mounts.push_back(
      {workspace::guest_path + memories, "tmpfs", "", {"ro", "nosuid", "nodev", "mode=755"}});
  for (const MemoryBinding& binding : session.resources.memory_stores) {
    bind(fmt::format("{}/{}", memories, binding.name),
         MemoryStore::files_path(store_path, binding.name), binding.writable);
  }
  return mounts;
}

workspace::WorkspaceFiles workspace_files(const Store& store, const Record& record) {
  return {store.directory(), Workspace::path_of(store.directory().path(), record.name)};
}

bool may_have_layered_workspace(const Record& record) {
  // One that may mount could replace /mnt/agents, and cannot keep overlays of its own on an
  // overlay.
  const Isolation& isolation = record.settings.isolation;
  const bool may_mount = (isolation.capabilities & security::capability(CAP_SYS_ADMIN)) != 0 ||
                         !(isolation.seccomp.empty() || isolation.seccomp == builtin_seccomp ||
                           isolation.seccomp == browser_seccomp);
  // A user's overlay cannot rename the directories of its layers, and a quota would miss their
  // files. An older kernel can id-map only the layers, and the host could then create no file.
  return is_host_root() && !record.settings.session.disk_limit && !may_mount &&
         running_kernel() >= KernelVersion{7, 3};
}

std::optional<Error> keep_workspace_path(const Store& store, const Record& record,
                                         bool holds_lock) {
  if (!record.settings.session.agent || !workspace_files(store, record).is_layered()) {
    return std::nullopt;
  }
  try {
    const Workspace own = Workspace::open(store.directory(), record.name);
    own.make_plain_if([&] { return own.files().is_exposed(); }, short_lock_timeout);
    if (holds_lock) {
      own.files().delete_remains();
    }
  } catch (const std::exception& error) {
    // A full disk must not prevent a stop or a removal. The next listing tries again.
    HUTCH_DEBUG("the workspace has lost its path: {}", error.what());
    if (workspace_files(store, record).is_layered()) {
      return current_error();
    }
  }
  return std::nullopt;
}

void discard_own_workspace(const Store& store, const Record& record) {
  if (record.settings.session.agent) {
    Workspace::remove_if_made_for(store.directory(), record.name, record.id);
  }
}

void update_memory_history(const Store& store, const Record& record, MemoryWrites writes) {
  const workspace::MemoryWriter self{record.name, record.id};
  const auto is_running = [&](const workspace::MemoryWriter& writer) {
    return writer != self && is_live(store, writer.container_id);
  };
  for (const MemoryBinding& binding : record.settings.session.resources.memory_stores) {
    try {
      if (binding.writable) {
        const MemoryStore memory(store.directory(), binding.name);
        SupervisedMemoryWatch watch(store, memory, binding.name, record.id);
        writes == MemoryWrites::begin ? memory.revise(is_running, self, &watch)
                                      : memory.try_revise(is_running);
      }
    } catch (const Error& error) {
      // The command may be the one that frees space. The next update finds the same changes.
      if (error.error_number() != ENOSPC && error.error_number() != EDQUOT) {
        throw;
      }
    }
  }
}

bool is_live(const Store& store, const std::string& container_id) {
  const auto directory = store.try_open(container_id);
  return directory &&
         (directory->read_state().status == Status::starting || directory->has_supervisor());
}

}  // namespace hutch::sandbox
