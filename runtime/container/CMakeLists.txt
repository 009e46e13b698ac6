hutch_module(container
  SOURCES
    activity.cpp command.cpp container.cpp copy_confinement.cpp dev.cpp exec.cpp
    fork.cpp handshake.cpp id_range.cpp kernel_paths.cpp late_network.cpp launch.cpp
    mount_options.cpp mount_tree.cpp mounts.cpp namespaces.cpp oom_order.cpp overlay.cpp
    process_tree.cpp reaper.cpp rootfs.cpp setuid/caller.cpp setuid/calls.cpp
    setuid/existing_files.cpp setuid/guard.cpp user.cpp
  USES hutch_cgroup hutch_copy hutch_security)

hutch_helper_for_sandboxes(hutch-init APART SOURCES init/main.cpp)
