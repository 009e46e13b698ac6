#pragma once

#include <algorithm>

#include "python/native/calls.hpp"

HUTCH_RECORD(DiskUsage, self.count, self.active, self.size, self.reclaimable);
HUTCH_RECORD(HostInfo, self.version, self.hostname, self.operating_system, self.kernel,
             self.machine, self.platform, self.cpus, self.memory, self.cgroup_version,
             self.rootless, self.cgroup_controllers);
HUTCH_RECORD(PrunedSandboxes, self.container_ids, self.size);
HUTCH_RECORD(PrunedStore, self.sandboxes, self.networks, self.volumes, self.images, self.size);
HUTCH_RECORD(StoreUsage, self.images, self.sandboxes, self.volumes);

// What the host has, what a store takes of it, and the prunes.
namespace hutch::python {

/// `until` is in seconds since 1970.
inline PruneFilter make_prune_filter(const std::vector<std::string>& labels,
                                     const std::vector<std::string>& spared_labels,
                                     std::optional<double> until) {
  PruneFilter filter{labels, spared_labels};
  if (until) {
    // A datetime reaches further than the clock does.
    const std::chrono::duration<double> time(std::clamp(*until, -9e9, 9e9));
    filter.until = PruneFilter::Time(std::chrono::round<std::chrono::microseconds>(time));
  }
  return filter;
}

inline void bind_host(py::module_& module) {
  using Text = const std::string&;
  py::class_<PruneFilter>(module, "PruneFilter").def(py::init(&make_prune_filter));
  module.def("describe_host", [] { return call(describe_host); });
  module.def("examine_host",
             [](Text root) { return call([&] { return examine_host(root); }).json; });
  module.def("reset_store", [](Text root) { call([&] { return reset_store(root); }); });
  module.def("measure_store", [](Text root) { return call([&] { return measure_store(root); }); });
  module.def("prune_sandboxes", [](Text root, const PruneFilter& filter) {
    const SandboxStore store = call([&] { return SandboxStore::open(root); });
    return call([&] { return store.prune(filter); });
  });
  module.def("prune_store", [](Text root, bool all, bool volumes, const PruneFilter& filter) {
    return call([&] { return prune_store(root, {all, volumes, filter}); });
  });
}

}  // namespace hutch::python
