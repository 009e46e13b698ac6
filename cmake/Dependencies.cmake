find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
pkg_check_modules(XXHASH REQUIRED libxxhash>=0.8)

# The programs on the start and exec path are static, so they link these libraries' archives. Those
# are not position-independent, so the shared library links the shared ones.
function(hutch_find_archive target name)
  find_library(HUTCH_${target}_ARCHIVE NAMES lib${name}.a REQUIRED)
  find_library(HUTCH_${target}_SHARED NAMES lib${name}.so REQUIRED)
  set(is_shared $<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>)
  add_library(archive::${target} INTERFACE IMPORTED GLOBAL)
  target_link_libraries(archive::${target} INTERFACE
    $<IF:${is_shared},${HUTCH_${target}_SHARED},${HUTCH_${target}_ARCHIVE}>)
endfunction()

hutch_find_archive(cap cap)
hutch_find_archive(md md)
hutch_find_archive(nl nl-3)
hutch_find_archive(seccomp seccomp)
hutch_find_archive(yaml yaml-cpp)
pkg_check_modules(NL REQUIRED libnl-3.0)
target_include_directories(archive::nl INTERFACE ${NL_INCLUDE_DIRS})

# Only the image worker, hutch-tar and the gateway link the rest.
set(OPENSSL_USE_STATIC_LIBS ${HUTCH_STATIC})
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto SSL)
pkg_check_modules(BROTLI REQUIRED IMPORTED_TARGET libbrotlidec)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.84)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(LIBARCHIVE REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
