# The static build compiles what the normal one does, with the same flags. Only the links differ.

# Makes one of pkg-config's targets link the archives of these libraries.
function(hutch_use_archives target)
  set_property(TARGET PkgConfig::${target} PROPERTY INTERFACE_LINK_LIBRARIES)
  foreach(name IN LISTS ARGN)
    find_library(HUTCH_${name}_ARCHIVE NAMES lib${name}.a)
    if(NOT HUTCH_${name}_ARCHIVE)
      message(FATAL_ERROR "The static build needs lib${name}.a. On Debian, scripts/static-libraries "
        "builds the missing archives, and prints the directory to pass as CMAKE_PREFIX_PATH.")
    endif()
    set_property(TARGET PkgConfig::${target} APPEND
      PROPERTY INTERFACE_LINK_LIBRARIES ${HUTCH_${name}_ARCHIVE})
  endforeach()
endfunction()

hutch_use_archives(BROTLI brotlidec brotlicommon)
hutch_use_archives(ISAL isal)
hutch_use_archives(CURL curl nghttp2 ssl crypto)
# The parts of libarchive that we call need none of its other dependencies.
hutch_use_archives(LIBARCHIVE archive bz2 lzma nettle z zstd)
hutch_use_archives(NGHTTP2 nghttp2)
hutch_use_archives(ZLIB z)
hutch_use_archives(ZSTD zstd)
if(TARGET hutch-scope)
  hutch_use_archives(SYSTEMD systemd cap)
endif()

# Adds packaging/static/NAME.cpp to these helpers. Each keeps a library from relying on files that only
# the distribution that built it has.
function(hutch_adapt name)
  add_library(hutch_static_${name} OBJECT packaging/static/${name}.cpp)
  target_link_libraries(hutch_static_${name} PRIVATE hutch_base)
  foreach(helper IN LISTS ARGN)
    target_link_libraries(${helper} PRIVATE hutch_static_${name})
  endforeach()
endfunction()

hutch_adapt(resolver hutch-gateway hutch-images hutch-registry)
hutch_adapt(tls hutch-gateway hutch-registry)
hutch_adapt(charset hutch-unzip)
target_link_options(hutch-unzip PRIVATE LINKER:--wrap=nl_langinfo)
