find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# The programs on the start and exec path are static, so their libraries are found as archives.
function(hutch_find_archive target archive)
  find_library(HUTCH_${target}_ARCHIVE NAMES ${archive} REQUIRED)
  add_library(archive::${target} STATIC IMPORTED GLOBAL)
  set_target_properties(archive::${target} PROPERTIES IMPORTED_LOCATION ${HUTCH_${target}_ARCHIVE})
endfunction()

hutch_find_archive(cap libcap.a)
hutch_find_archive(md libmd.a)
hutch_find_archive(nl libnl-3.a)
hutch_find_archive(seccomp libseccomp.a)
pkg_check_modules(NL REQUIRED libnl-3.0)
target_include_directories(archive::nl INTERFACE ${NL_INCLUDE_DIRS})

pkg_check_modules(LIBARCHIVE REQUIRED IMPORTED_TARGET libarchive)

# Only the image worker links these.
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.84)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
