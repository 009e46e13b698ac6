#include "runtime/sandbox/client/rename.hpp"

#include "runtime/sandbox/state/journal.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::sandbox {
namespace {

void check_rename(const Store& store, const Record& record, const std::string& name) {
  record.require_intact();
  if (record.name == name) {
    fail(ErrorCode::invalid_argument, "the sandbox is named {} already", quote(name));
  }
  // A workspace belongs to the session id, and outlives each of the session's sandboxes.
  if (record.settings.session.agent) {
    fail(ErrorCode::conflict,
         "the session {} has a workspace, which is kept by that id; 'hutch fork' copies both to a "
         "new one",
         quote(record.name));
  }
  if (workspace::Workspace::try_open(store.directory(), name)) {
    fail(ErrorCode::conflict, "the session {} has a workspace; remove it, or choose another name",
         quote(name));
  }
}

void write_new_name(const Handle::Locked& locked, const std::string& name) {
  const std::optional<Channel> supervisor = locked.directory.try_connect();
  const auto ask = [&] {
    supervisor->send(protocol::Rename{name}, {locked.lock.fd()});
    supervisor->expect<protocol::Done>();
  };
  if (!supervisor || !unless_disconnected(ask)) {
    Record record = locked.directory.read_record();
    record.name = name;
    locked.directory.write_record(record);
  }
}

}  // namespace

Handle rename(const Handle& sandbox, const std::string& name) {
  check_session_id(name);
  const Store& store = sandbox.store();
  // This frees the name of a sandbox that has expired or was abandoned.
  if (const auto holder = Handle::try_find_session(store, name)) {
    (void)holder->try_state();
  }
  const Handle::Locked locked = sandbox.lock();
  check_rename(store, locked.record, name);
  store.rename(locked.directory, locked.record, name, [&] { write_new_name(locked, name); });
  Record renamed = locked.directory.read_record();
  record_event(store.directory(), renamed, "rename", {{"oldName", "/" + locked.record.name}});
  return {store, std::move(renamed)};
}

}  // namespace hutch::sandbox
