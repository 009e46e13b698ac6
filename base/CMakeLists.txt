hutch_module(base
  SOURCES
    base64.cpp channel.cpp csv.cpp debug.cpp drop_privileges.cpp edit_distance.cpp error.cpp
    event_loop.cpp excerpt.cpp exchange.cpp ext4.cpp fd.cpp file_lock.cpp files.cpp fork.cpp
    helper.cpp id_tools.cpp interrupt.cpp interruptible_lock.cpp io.cpp json.cpp kernel.cpp
    loop_devices.cpp no_proxy.cpp output_file.cpp own_namespace.cpp parallel.cpp path.cpp pem.cpp
    pidfd.cpp privilege.cpp process_identity.cpp relay.cpp remove_tree.cpp root.cpp saved_text.cpp
    signals.cpp spawn.cpp store_directory.cpp store_disk.cpp sync_tree.cpp terminal.cpp text.cpp
    timestamp.cpp units.cpp unix_socket.cpp url.cpp variable.cpp
  APART fmt.cpp
  USES nlohmann_json::nlohmann_json
  PRIVATE_USES Boost::headers)
target_include_directories(hutch_base PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(hutch_base SYSTEM PUBLIC
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(hutch_base PRIVATE
  HELPERS_FROM_PROGRAM="${HUTCH_HELPERS_FROM_PROGRAM}"
  HELPERS_FROM_LIBRARY="${HUTCH_HELPERS_FROM_LIBRARY}")

hutch_module(confinement SOURCES confinement.cpp USES hutch_base PRIVATE_USES archive::seccomp)

hutch_helper(hutch-unshare STATIC SOURCES unshare_main.cpp USES hutch_base)
