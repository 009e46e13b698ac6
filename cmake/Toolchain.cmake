if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "Hutch runs on Linux only")
endif()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__GLIBC__ features.h HUTCH_HAS_GLIBC)
if(NOT HUTCH_HAS_GLIBC)
  message(FATAL_ERROR "Hutch builds only against glibc. On a host with musl, use the static archive")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Compiling each module as one file parses its headers and instantiates their templates once. So the
# names in unnamed namespaces must be unique within a module.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With relative paths, every checkout shares one cache. Precompiled headers need the sloppiness.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
    CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

add_compile_options(
  -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
  $<$<BOOL:${HUTCH_WERROR}>:-Werror>
  -fstack-protector-strong -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # It suspects every function that takes a temporary and returns a reference, such as a look-up.
  add_compile_options(-Wno-dangling-reference)
endif()
# GCC collects its garbage from 128 MiB on, which a unity build would reach again and again.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
# Packed relocations make a static program smaller and quicker to load. They need glibc 2.36.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--fatal-warnings,-z,pack-relative-relocs)
check_cxx_source_compiles("#include <features.h>
  static_assert(__GLIBC_PREREQ(2, 36));
  int main() {}" HUTCH_HAS_PACKED_RELOCATIONS)
unset(CMAKE_REQUIRED_LINK_OPTIONS)
set(HUTCH_STATIC_LINK_OPTIONS -static-pie
  $<$<BOOL:${HUTCH_HAS_PACKED_RELOCATIONS}>:LINKER:-z,pack-relative-relocs>)
# glibc crashes in a static PIE that has a run path, which conda's compilers give every program.
if(NOT CMAKE_CROSSCOMPILING)
  include(CheckCXXSourceRuns)
  set(CMAKE_REQUIRED_FLAGS -fPIE)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static-pie)
  check_cxx_source_runs("int main() {}" HUTCH_STATIC_PIE_RUNS)
  unset(CMAKE_REQUIRED_FLAGS)
  unset(CMAKE_REQUIRED_LINK_OPTIONS)
  if(NOT HUTCH_STATIC_PIE_RUNS)
    message(STATUS "A static PIE does not run, so Hutch's static programs get fixed addresses")
    set(HUTCH_STATIC_LINK_OPTIONS -static)
    # Their libstdc++ is made for an older glibc, and refers to these weakly, which links none.
    foreach(name IN ITEMS cond_broadcast cond_destroy cond_signal cond_wait create detach getspecific
        join key_create key_delete mutex_lock mutex_unlock once rwlock_rdlock rwlock_unlock
        rwlock_wrlock setspecific)
      list(APPEND HUTCH_STATIC_LINK_OPTIONS LINKER:--undefined=pthread_${name})
    endforeach()
  endif()
endif()

if(HUTCH_SANITIZE)
  add_compile_options(-fsanitize=${HUTCH_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${HUTCH_SANITIZE})
else()
  add_compile_definitions($<$<NOT:$<CONFIG:Debug>>:_FORTIFY_SOURCE=2>)
endif()
if(HUTCH_SANITIZE MATCHES address)
  set(HUTCH_SANITIZER_REPORTS ${PROJECT_BINARY_DIR}/reports)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/sanitizer_options.cpp.in sanitizer_options.cpp @ONLY)
  add_library(sanitizer_options OBJECT ${PROJECT_BINARY_DIR}/sanitizer_options.cpp)
  target_compile_options(sanitizer_options PRIVATE -fno-sanitize=all)
  link_libraries($<BUILD_INTERFACE:sanitizer_options>)
endif()
