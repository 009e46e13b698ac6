# The wheel's modules, one for each Python. HUTCH_MANYLINUX_DIR is what scripts/release prepares:
# glibc 2.28, a libstdc++ for it, pybind11, and a directory python-X.Y for each Python.
#
# They are made of the same objects as the programs. Only the link sees the old glibc, and
# old_glibc.cpp adds the functions that it lacks. tests/dist/test_wheel.py names any missing one.
set(sysroot ${HUTCH_MANYLINUX_DIR}/toolchain/x86_64-conda-linux-gnu/sysroot)
file(GLOB gcc_libraries ${HUTCH_MANYLINUX_DIR}/toolchain/lib/gcc/x86_64-conda-linux-gnu/*)

add_library(hutch_old_glibc OBJECT EXCLUDE_FROM_ALL old_glibc.cpp)

add_custom_target(hutch_manylinux)
file(GLOB pythons RELATIVE ${HUTCH_MANYLINUX_DIR} ${HUTCH_MANYLINUX_DIR}/python-*)
foreach(python IN LISTS pythons)
  string(REGEX REPLACE "[^0-9]" "" tag ${python})
  string(REPLACE "-" "" headers ${python})
  set(module hutch_python${tag})
  add_library(${module} MODULE EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/python/native/module.cpp)
  set_target_properties(${module} PROPERTIES
    PREFIX "" OUTPUT_NAME _native.cpython-${tag}-x86_64-linux-gnu
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_compile_definitions(${module} PRIVATE HUTCH_VERSION="${PROJECT_VERSION}")
  # The module only passes calls on.
  target_compile_options(${module} PRIVATE -O1)
  target_include_directories(${module} SYSTEM PRIVATE
    ${HUTCH_MANYLINUX_DIR}/toolchain/include ${HUTCH_MANYLINUX_DIR}/${python}/include/${headers})
  target_link_libraries(${module} PRIVATE hutch_front_end hutch_old_glibc -ldl -lpthread)
  target_link_options(${module} PRIVATE
    --sysroot=${sysroot} -B${sysroot}/usr/lib64 -L${gcc_libraries} -L${sysroot}/usr/lib64
    -static-libstdc++ -static-libgcc LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  add_dependencies(hutch_manylinux ${module})
  install(TARGETS ${module} DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
