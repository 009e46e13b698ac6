#pragma once

#include <optional>
#include <vector>

#include "runtime/container/id_range.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/sandbox/state/store.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// What one run of a sandbox takes from outside: its ids on the host, and the namespaces that it
/// shares with other sandboxes. It must outlive the container.
class NamespaceLease {
 public:
  /// Completes `spec` with its user namespace, and with the paths of the namespaces that it joins.
  NamespaceLease(const Store& store, const Directory& directory, const Record& record,
                 spec::Spec& spec);

  /// The id that the sandbox's root has on the host, unless that is the host's root.
  [[nodiscard]] std::optional<uid_t> host_id() const { return host_id_; }

 private:
  void join(const Store& store, const Record& record, int kind, spec::Spec& spec);
  /// `process` is the directory in /proc of a sandbox's first process.
  void join_user_namespace(const Store& store, BorrowedFd process, spec::Spec& spec);
  void reserve_ids(const Store& store, const Record& record, spec::Spec& spec);
  /// Returns a path that leads to `file` for as long as this object lives.
  std::string keep(Fd file);

  std::vector<container::IdRange> ranges_;
  std::vector<Fd> kept_;
  std::optional<uid_t> host_id_;
};

/// For a new sandbox, replaces the names of `--pid` and `--ipc` by ids. A sandbox that later takes
/// such a name must not be joined, since the two would trust each other.
void resolve_namespace_lenders(const Store& store, Record& record);

/// A rootless supervisor has no rights over the namespaces of another, unless the two are in one
/// user namespace. Returns the one to start a supervisor in, or an empty `Fd` if a new one will do.
Fd find_supervisors_namespace(const Store& store, const Settings& settings);

}  // namespace hutch::sandbox
