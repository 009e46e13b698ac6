# In a static build, each program would carry its own copy of the C and C++ libraries. So the helpers
# are linked into `hutch`, and libexec/hutch holds links to that.

# Makes an archive of a helper's sources, with its `main` renamed. C++ treats that name specially,
# so it is changed in the object and not by a macro.
function(hutch_folded_helper name)
  add_library(${name} STATIC ${ARGN})
  string(MAKE_C_IDENTIFIER ${name}_main entry)
  add_custom_command(TARGET ${name} POST_BUILD
    COMMAND ${CMAKE_OBJCOPY} --redefine-sym main=${entry} $<TARGET_FILE:${name}>)
  set_property(GLOBAL APPEND PROPERTY HUTCH_FOLDED_HELPERS ${name})

  file(MAKE_DIRECTORY ${HUTCH_HELPER_DIRECTORY})
  file(RELATIVE_PATH program ${HUTCH_HELPER_DIRECTORY} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/hutch)
  file(CREATE_LINK ${program} ${HUTCH_HELPER_DIRECTORY}/${name} SYMBOLIC)
endfunction()

# Call it once every helper has been declared.
function(hutch_fold_helpers_into program)
  get_property(helpers GLOBAL PROPERTY HUTCH_FOLDED_HELPERS)
  foreach(name IN LISTS helpers)
    string(MAKE_C_IDENTIFIER ${name}_main entry)
    string(APPEND declarations "Main ${entry};\n")
    string(APPEND helper_table "    {\"${name}\", ${entry}},\n")
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/multi_call.cpp.in multi_call.cpp @ONLY)
  target_sources(${program} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/multi_call.cpp)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/multi_call.cpp TARGET_DIRECTORY ${program}
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -flto)
  target_link_libraries(${program} PRIVATE ${helpers})
  target_link_options(${program} PRIVATE LINKER:--wrap=main
    "$<$<CXX_COMPILER_ID:GNU>:-flto;-flto-partition=one>")

  list(TRANSFORM helpers PREPEND ${HUTCH_HELPER_DIRECTORY}/ OUTPUT_VARIABLE links)
  get_target_property(apart hutch_helpers MANUALLY_ADDED_DEPENDENCIES)
  install(TARGETS ${program})
  install(TARGETS ${apart} DESTINATION ${HUTCH_HELPER_INSTALL_DIR})
  install(FILES ${links} DESTINATION ${HUTCH_HELPER_INSTALL_DIR})
endfunction()
