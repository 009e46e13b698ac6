find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)
set(HUTCH_PYTHON ${Python_EXECUTABLE} PARENT_SCOPE)

Python_add_library(hutch_python MODULE WITH_SOABI native/module.cpp)
target_link_libraries(hutch_python PRIVATE hutch::hutch hutch_front_end_headers pybind11::headers)
target_compile_definitions(hutch_python PRIVATE HUTCH_VERSION="${PROJECT_VERSION}")

# With PYTHONPATH=build/python, the package can be imported without installing it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/hutch)
set_target_properties(hutch_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB stale_links ${package}/*.py)
file(REMOVE ${stale_links} ${package}/py.typed)
file(REMOVE_RECURSE ${package}/cluster)
file(MAKE_DIRECTORY ${package}/cluster)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/hutch
  hutch/*.py hutch/*.pyi)
foreach(module ${modules} py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/hutch/${module} ${package}/${module} SYMBOLIC)
endforeach()

set(generator ${CMAKE_CURRENT_SOURCE_DIR}/generate_settings.py
  ${PROJECT_SOURCE_DIR}/include/hutch/settings.def)
execute_process(COMMAND ${Python_EXECUTABLE} ${generator} ${package}/_settings.py
  COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator})

# Not a build step, since scripts/lint runs mypy on a tree that is only configured.
execute_process(
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/generate_aio_stub.py ${package}
  COMMAND_ERROR_IS_FATAL ANY)
list(TRANSFORM modules PREPEND hutch/ OUTPUT_VARIABLE sources)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS generate_aio_stub.py ${sources})

# Only setup.py installs these, with the package's directory as the prefix.
set_target_properties(hutch_python PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS hutch_python DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${package}/_settings.py ${package}/aio.pyi
  DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${package}/cluster/aio.pyi DESTINATION cluster COMPONENT python EXCLUDE_FROM_ALL)
