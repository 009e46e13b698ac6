hutch_module(base
  SOURCES
    channel.cpp error.cpp event_loop.cpp fd.cpp file_lock.cpp files.cpp fmt.cpp interrupt.cpp
    io.cpp kernel.cpp own_namespace.cpp privilege.cpp relay.cpp remove_tree.cpp root.cpp spawn.cpp
    store_directory.cpp text.cpp units.cpp
    base64.cpp clean_path.cpp saved_text.cpp variable.cpp
    id_tools.cpp pidfd.cpp terminal.cpp standard_fds.cpp unix_socket.cpp
  USES nlohmann_json::nlohmann_json
  PRIVATE_USES Boost::headers)
target_include_directories(hutch_base PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(hutch_base SYSTEM PUBLIC
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(spawn.cpp PROPERTIES COMPILE_DEFINITIONS
  "HELPERS_FROM_PROGRAM=\"${HUTCH_HELPERS_FROM_PROGRAM}\";HELPERS_FROM_LIBRARY=\"${HUTCH_HELPERS_FROM_LIBRARY}\"")

hutch_helper(hutch-unshare STATIC SOURCES unshare_main.cpp USES hutch_base)
