# What the programs on the start path link: it needs no archive, HTTP or TLS library.
hutch_module(images
  SOURCES
    catalog.cpp codec.cpp digest.cpp finder.cpp host_apt.cpp package_hosts.cpp platform.cpp
    build_cache.cpp build_worker.cpp damaged_layers.cpp job_runner.cpp remote_copies.cpp
    store_transfers.cpp
    conversion.cpp
    program.cpp reference.cpp removal.cpp scratch.cpp store.cpp store_reports.cpp format/config.cpp
    format/document.cpp layer/large_ids.cpp layer/merged.cpp layer/metadata.cpp layer/path.cpp
    layer/stack.cpp layer/whiteout.cpp stream/source.cpp stream/sparse_file.cpp build/codec.cpp
  USES hutch_base
  PRIVATE_USES archive::md)

hutch_module(host_settings SOURCES host_settings.cpp USES hutch_images PRIVATE_USES archive::yaml)

hutch_module(hasher SOURCES stream/hasher.cpp USES hutch_images OpenSSL::Crypto)

# Everything that reads or writes an image's own bytes. Only helpers link it.
hutch_module(image_content
  SOURCES
    progress.cpp confined/codec.cpp confined/decompressor.cpp confined/entry_stream.cpp
    confined/launcher.cpp confined/parser.cpp confined/ring.cpp confined/tasks.cpp confined/unpacker.cpp
    format/manifest.cpp layer/ingest.cpp layer/pack.cpp layer/unpack.cpp layer/writer.cpp
    recipes/browser.cpp recipes/busybox.cpp recipes/debian.cpp stream/archive_input.cpp
    stream/decompress.cpp stream/tar_reader.cpp stream/tar_writer.cpp
    stream/xz_bzip2_decoder.cpp stream/zstd_decoder.cpp
    confined/compressor.cpp layer/adopt.cpp layer/kept_tar.cpp layer/split.cpp
    layer/split_archive.cpp stream/gzip_decoder.cpp stream/gzip_writer.cpp
  USES hutch_confinement hutch_hasher PkgConfig::LIBARCHIVE Threads::Threads
  PRIVATE_USES PkgConfig::ISAL PkgConfig::ZLIB PkgConfig::ZSTD)
hutch_embed(
  recipes/browser/control.py recipes/browser/desktop.sh recipes/browser/policies.json
  recipes/browser/setup.sh)

hutch_helper(hutch-images
  SOURCES
    worker/build.cpp
    worker/convert.cpp worker/layer_tar.cpp
    worker/commit.cpp worker/flatten.cpp worker/image_files.cpp worker/import.cpp worker/load.cpp
    worker/main.cpp worker/recipe.cpp worker/save.cpp worker/staging.cpp worker/transaction.cpp worker/unpacking.cpp
  USES hutch_image_content)

add_subdirectory(build)
target_link_libraries(hutch-images PRIVATE hutch_build_files)

# The worker's side of a pull or a push, and what it shares with the client.
hutch_module(image_registry
  SOURCES
    registry/codec.cpp registry/credentials.cpp registry/downloads.cpp registry/endpoint.cpp
    registry/environment.cpp registry/gzip_file.cpp registry/registry.cpp
  USES hutch_image_content)

# Only hutch-registry, which is confined, links libcurl.
hutch_module(registry_client
  SOURCES
    registry/answers.cpp registry/authorizer.cpp registry/client.cpp registry/client_uploads.cpp
    registry/http.cpp registry/http_settings.cpp registry/http_transfer.cpp registry/retries.cpp registry/url_client.cpp
  USES hutch_image_registry
  PRIVATE_USES PkgConfig::CURL)
hutch_helper(hutch-registry SOURCES registry/main.cpp USES hutch_registry_client)
target_compile_definitions(hutch_registry_client PRIVATE HUTCH_VERSION="${PROJECT_VERSION}")

target_sources(hutch-images PRIVATE
  worker/download.cpp worker/login.cpp worker/pull.cpp worker/push.cpp)
target_link_libraries(hutch-images PRIVATE hutch_image_registry)
