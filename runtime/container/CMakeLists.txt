hutch_module(container
  SOURCES
    activity.cpp children.cpp command.cpp container.cpp dev.cpp elf_class.cpp exec.cpp handshake.cpp
    id_range.cpp kernel_paths.cpp launch.cpp mount_options.cpp mount_tree.cpp mounts.cpp
    namespaces.cpp oom_order.cpp overlay.cpp process_tree.cpp rootfs.cpp user.cpp watchdog.cpp
    setuid/calls.cpp setuid/guard.cpp setuid/search.cpp
  USES hutch_cgroup hutch_copy hutch_security)

hutch_helper_for_sandboxes(hutch-init SOURCES init/main.cpp)
# The init has no C library, so the compiler must not add calls to one.
target_compile_options(hutch-init PRIVATE -fno-builtin -fno-stack-protector)
target_link_options(hutch-init PRIVATE -nostdlib)
