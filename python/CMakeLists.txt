find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)
set(HUTCH_PYTHON ${Python_EXECUTABLE} PARENT_SCOPE)

Python_add_library(hutch_python MODULE WITH_SOABI native/module.cpp)
target_link_libraries(hutch_python PRIVATE hutch::hutch pybind11::headers)
target_include_directories(hutch_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(hutch_python PRIVATE HUTCH_VERSION="${PROJECT_VERSION}")

# With PYTHONPATH=build/python, the package can be imported without installing it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/hutch)
set_target_properties(hutch_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/hutch hutch/*.py hutch/*.pyi)
foreach(module ${modules} py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/hutch/${module} ${package}/${module} SYMBOLIC)
endforeach()

# Only setup.py installs this, with the package's directory as the prefix.
set_target_properties(hutch_python PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
install(TARGETS hutch_python DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
