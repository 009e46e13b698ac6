# What the programs on the start path link: it needs no archive, HTTP or TLS library.
hutch_module(images
  SOURCES
    build_cache.cpp build_worker.cpp catalog.cpp digest.cpp platform.cpp reference.cpp scratch.cpp
    store.cpp build/codec.cpp format/config.cpp format/document.cpp host/apt.cpp
    host/package_hosts.cpp host/program.cpp jobs/codec.cpp jobs/runner.cpp layer/large_ids.cpp
    layer/merged.cpp layer/metadata.cpp layer/path.cpp layer/stack.cpp layer/whiteout.cpp
    store/conversion.cpp store/damaged_layers.cpp store/finder.cpp store/remote_copies.cpp
    store/removal.cpp store/reports.cpp store/transfers.cpp stream/source.cpp stream/sparse_file.cpp
  USES hutch_base
  PRIVATE_USES archive::md)

hutch_module(host_settings SOURCES host/settings.cpp USES hutch_images PRIVATE_USES archive::yaml)
hutch_module(hasher SOURCES stream/hasher.cpp USES hutch_images OpenSSL::Crypto)

# Everything that reads or writes an image's own bytes. Only helpers link it.
hutch_module(image_content
  SOURCES
    confined/codec.cpp confined/compressor.cpp confined/decompressor.cpp confined/entry_stream.cpp
    confined/launcher.cpp confined/parser.cpp confined/ring.cpp confined/tasks.cpp
    confined/unpacker.cpp format/manifest.cpp jobs/progress.cpp layer/adopt.cpp layer/ingest.cpp
    layer/kept_tar.cpp layer/pack.cpp layer/split.cpp layer/split_archive.cpp layer/unpack.cpp
    layer/writer.cpp recipes/browser.cpp recipes/busybox.cpp recipes/debian.cpp
    stream/archive_input.cpp stream/decompress.cpp stream/gzip_decoder.cpp stream/gzip_writer.cpp
    stream/tar_reader.cpp stream/tar_writer.cpp stream/xz_bzip2_decoder.cpp stream/zstd_decoder.cpp
  USES hutch_confinement hutch_hasher PkgConfig::LIBARCHIVE Threads::Threads
  PRIVATE_USES PkgConfig::ISAL PkgConfig::ZLIB PkgConfig::ZSTD)
hutch_embed(
  recipes/browser/control.py recipes/browser/desktop.sh recipes/browser/policies.json
  recipes/browser/setup.sh)

# The worker's side of a pull, a push or a download, and what it shares with the client.
hutch_module(image_registry
  SOURCES
    registry/codec.cpp registry/credentials.cpp registry/downloads.cpp registry/endpoint.cpp
    registry/environment.cpp registry/gzip_file.cpp registry/registry.cpp registry/url_download.cpp
  USES hutch_image_content)

# Only hutch-registry, which is confined, links libcurl.
hutch_module(registry_client
  SOURCES
    registry/answers.cpp registry/authorizer.cpp registry/client.cpp registry/client_uploads.cpp
    registry/http.cpp registry/http_settings.cpp registry/http_transfer.cpp registry/retries.cpp
    registry/url_client.cpp
  USES hutch_image_registry
  PRIVATE_USES PkgConfig::CURL)
target_compile_definitions(hutch_registry_client PRIVATE HUTCH_VERSION="${PROJECT_VERSION}")
hutch_helper(hutch-registry SOURCES registry/main.cpp USES hutch_registry_client)

add_subdirectory(build)

hutch_helper(hutch-images
  SOURCES
    worker/build.cpp worker/commit.cpp worker/convert.cpp worker/flatten.cpp worker/image_files.cpp
    worker/import.cpp worker/layer_tar.cpp worker/load.cpp worker/login.cpp worker/main.cpp
    worker/pull.cpp worker/push.cpp worker/recipe.cpp worker/save.cpp worker/staging.cpp
    worker/transaction.cpp worker/unpacking.cpp
  USES hutch_build_files hutch_image_registry)
