#include "base/ext4.hpp"

#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/error.hpp"
#include "base/io.hpp"

// A CI image has no mkfs. Little needs writing, since the kernel sets up each block group when it
// first uses it. The kernel's Documentation/filesystems/ext4 has the fields that are named here.
namespace hutch {
namespace ext4 {
namespace {

constexpr std::uint32_t block_size = 4096;
constexpr std::uint32_t blocks_per_group = 8 * block_size;
constexpr std::uint32_t inodes_per_group = 8192;
constexpr std::uint32_t inode_size = 256;
constexpr std::uint32_t extra_inode_size = 32;
constexpr std::uint32_t descriptor_size = 32;
/// A group's two bitmaps, and then its inodes.
constexpr std::uint32_t table_blocks = 2 + inodes_per_group * inode_size / block_size;
constexpr std::uint32_t journal_blocks = 8192;

constexpr std::uint32_t root_inode = 2;
constexpr std::uint32_t journal_inode = 8;
/// The first that is not reserved, and the last that is in use.
constexpr std::uint32_t lost_and_found_inode = 11;

/// A structure on the disk. What is not set is zero.
struct Fields {
  explicit Fields(std::size_t size) : bytes(size, '\0') {}

  void set(std::size_t offset, std::string_view value) {
    bytes.replace(offset, value.size(), value);
  }
  void set16(std::size_t offset, std::uint32_t value) {
    bytes.at(offset) = static_cast<char>(value);
    bytes.at(offset + 1) = static_cast<char>(value >> 8);
  }
  void set32(std::size_t offset, std::uint32_t value) {
    set16(offset, value);
    set16(offset + 2, value >> 16);
  }
  void set32_big_endian(std::size_t offset, std::uint32_t value) {
    set32(offset, __builtin_bswap32(value));
  }
  void set_bits(std::uint32_t first, std::uint32_t end) {
    for (std::uint32_t bit = first; bit < end; ++bit) {
      bytes.at(bit / 8) = static_cast<char>(bytes.at(bit / 8) | 1 << bit % 8);
    }
  }

  std::string bytes;
};

/// The first group also has the superblock and the descriptors before its tables, and the two
/// directories and the journal after them. The superblock has no copies.
struct Layout {
  std::uint32_t groups;
  std::string uuid;

  [[nodiscard]] std::uint32_t tables(std::uint32_t group) const {
    return group > 0 ? group * blocks_per_group
                     : 1 + (groups * descriptor_size + block_size - 1) / block_size;
  }
  [[nodiscard]] std::uint32_t root() const { return tables(0) + table_blocks; }
  [[nodiscard]] std::uint32_t lost_and_found() const { return root() + 1; }
  [[nodiscard]] std::uint32_t journal() const { return root() + 2; }
  [[nodiscard]] std::uint32_t used_blocks(std::uint32_t group) const {
    return group > 0 ? table_blocks : journal() + journal_blocks;
  }
  /// e2fsck wants the last group to have one too.
  [[nodiscard]] bool has_block_bitmap(std::uint32_t group) const {
    return group == 0 || group == groups - 1;
  }
};

std::string random_uuid() {
  std::string bytes(16, '\0');
  check(retry_interrupted([&] { return ::getrandom(bytes.data(), bytes.size(), 0); }),
        "get random bytes");
  return bytes;
}

std::uint32_t now() {
  return static_cast<std::uint32_t>(std::time(nullptr));
}

std::uint32_t crc16(std::string_view bytes) {
  std::uint32_t crc = 0xFFFF;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) {
      crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xA001 : 0);
    }
  }
  return crc;
}

Fields superblock(const Layout& layout) {
  const std::uint32_t blocks = layout.groups * blocks_per_group;
  const std::uint32_t used = layout.used_blocks(0) + (layout.groups - 1) * table_blocks;
  const std::uint32_t inodes = layout.groups * inodes_per_group;
  Fields super(1024);
  super.set32(0x00, inodes);                         // s_inodes_count
  super.set32(0x04, blocks);                         // s_blocks_count_lo
  super.set32(0x0C, blocks - used);                  // s_free_blocks_count_lo
  super.set32(0x10, inodes - lost_and_found_inode);  // s_free_inodes_count
  super.set32(0x18, 2);                              // s_log_block_size
  super.set32(0x1C, 2);                              // s_log_cluster_size
  super.set32(0x20, blocks_per_group);               // s_blocks_per_group
  super.set32(0x24, blocks_per_group);               // s_clusters_per_group
  super.set32(0x28, inodes_per_group);               // s_inodes_per_group
  super.set16(0x36, 0xFFFF);                         // s_max_mnt_count: none
  super.set16(0x38, 0xEF53);                         // s_magic
  super.set16(0x3A, 1);                              // s_state: clean
  super.set16(0x3C, 2);                              // s_errors: remount read-only
  super.set32(0x40, now());                          // s_lastcheck
  super.set32(0x4C, 1);                              // s_rev_level
  super.set32(0x54, lost_and_found_inode);           // s_first_ino
  super.set16(0x58, inode_size);                     // s_inode_size
  // s_feature_compat: has_journal, ext_attr, dir_index and sparse_super2
  super.set32(0x5C, 0x4 | 0x8 | 0x20 | 0x200);
  // s_feature_incompat: filetype and extent
  super.set32(0x60, 0x2 | 0x40);
  // s_feature_ro_compat: sparse_super, large_file, huge_file, uninit_bg, dir_nlink and extra_isize
  super.set32(0x64, 0x1 | 0x2 | 0x8 | 0x10 | 0x20 | 0x40);
  super.set(0x68, layout.uuid);          // s_uuid
  super.set(0x78, "hutch");              // s_volume_name
  super.set32(0xE0, journal_inode);      // s_journal_inum
  super.set(0xEC, random_uuid());        // s_hash_seed
  super.set16(0xFC, 1);                  // s_def_hash_version: half MD4
  super.set32(0x100, 0x4 | 0x8);         // s_default_mount_opts: user_xattr and acl
  super.set16(0x15C, extra_inode_size);  // s_min_extra_isize
  super.set16(0x15E, extra_inode_size);  // s_want_extra_isize
  super.set32(0x160, 0x2);               // s_flags: hashes take bytes as unsigned
  return super;
}

Fields group_descriptor(const Layout& layout, std::uint32_t group) {
  constexpr std::uint32_t no_inode_bitmap = 1;
  constexpr std::uint32_t no_block_bitmap = 2;
  constexpr std::uint32_t inodes_are_zeroed = 4;
  constexpr std::size_t checksum = 0x1E;
  const std::uint32_t free_inodes = inodes_per_group - (group == 0 ? lost_and_found_inode : 0);
  const std::uint32_t flags = inodes_are_zeroed | (group == 0 ? 0 : no_inode_bitmap) |
                              (layout.has_block_bitmap(group) ? 0 : no_block_bitmap);
  Fields descriptor(descriptor_size);
  descriptor.set32(0x00, layout.tables(group));                          // bg_block_bitmap_lo
  descriptor.set32(0x04, layout.tables(group) + 1);                      // bg_inode_bitmap_lo
  descriptor.set32(0x08, layout.tables(group) + 2);                      // bg_inode_table_lo
  descriptor.set16(0x0C, blocks_per_group - layout.used_blocks(group));  // bg_free_blocks_count_lo
  descriptor.set16(0x0E, free_inodes);                                   // bg_free_inodes_count_lo
  descriptor.set16(0x10, group == 0 ? 2 : 0);                            // bg_used_dirs_count_lo
  descriptor.set16(0x12, flags);                                         // bg_flags
  descriptor.set16(0x1C, free_inodes);                                   // bg_itable_unused_lo
  Fields number(4);
  number.set32(0, group);
  descriptor.set16(checksum,
                   crc16(layout.uuid + number.bytes + descriptor.bytes.substr(0, checksum)));
  return descriptor;
}

/// Its content is one extent.
Fields inode(mode_t mode, std::uint32_t links, std::uint32_t first_block, std::uint32_t blocks) {
  Fields node(inode_size);
  node.set16(0x00, mode);                       // i_mode
  node.set32(0x04, blocks * block_size);        // i_size_lo
  node.set32(0x0C, now());                      // i_ctime
  node.set32(0x10, now());                      // i_mtime
  node.set16(0x1A, links);                      // i_links_count
  node.set32(0x1C, blocks * block_size / 512);  // i_blocks_lo
  node.set32(0x20, 0x80000);                    // i_flags: extents
  node.set16(0x28, 0xF30A);                     // eh_magic
  node.set16(0x2A, 1);                          // eh_entries
  node.set16(0x2C, 4);                          // eh_max
  node.set16(0x38, blocks);                     // ee_len
  node.set32(0x3C, first_block);                // ee_start_lo
  node.set16(0x80, extra_inode_size);           // i_extra_isize
  return node;
}

/// Each entry is a directory.
Fields directory(std::initializer_list<std::pair<std::string_view, std::uint32_t>> entries) {
  Fields block(block_size);
  std::uint32_t offset = 0;
  for (const auto& entry : entries) {
    const auto name_size = static_cast<std::uint32_t>(entry.first.size());
    const bool is_last = &entry == entries.end() - 1;
    const std::uint32_t size = is_last ? block_size - offset : 8 + (name_size + 3) / 4 * 4;
    block.set32(offset, entry.second);            // inode
    block.set16(offset + 4, size);                // rec_len
    block.set16(offset + 6, name_size | 2 << 8);  // name_len and file_type
    block.set(offset + 8, entry.first);           // name
    offset += size;
  }
  return block;
}

Fields journal_superblock(const Layout& layout) {
  Fields super(1024);
  super.set32_big_endian(0x00, 0xC03B3998);      // h_magic
  super.set32_big_endian(0x04, 4);               // h_blocktype: a superblock of version 2
  super.set32_big_endian(0x0C, block_size);      // s_blocksize
  super.set32_big_endian(0x10, journal_blocks);  // s_maxlen
  super.set32_big_endian(0x14, 1);               // s_first
  super.set32_big_endian(0x18, 1);               // s_sequence
  super.set(0x30, layout.uuid);                  // s_uuid
  super.set32_big_endian(0x40, 1);               // s_nr_users
  return super;
}

void write_layout(BorrowedFd file, const Layout& layout) {
  const auto write = [&](std::uint32_t block, std::uint32_t offset, const Fields& fields) {
    check(::lseek(file.get(), off_t{block} * block_size + offset, SEEK_SET), "seek in the disk");
    write_all(file, fields.bytes);
  };
  write(0, 1024, superblock(layout));

  Fields descriptors(std::size_t{layout.groups} * descriptor_size);
  for (std::uint32_t group = 0; group < layout.groups; ++group) {
    descriptors.set(std::size_t{group} * descriptor_size, group_descriptor(layout, group).bytes);
    if (layout.has_block_bitmap(group)) {
      Fields bitmap(block_size);
      bitmap.set_bits(0, layout.used_blocks(group));
      write(layout.tables(group), 0, bitmap);
    }
  }
  write(1, 0, descriptors);

  Fields inode_bitmap(block_size);
  inode_bitmap.set_bits(0, lost_and_found_inode);
  inode_bitmap.set_bits(inodes_per_group, 8 * block_size);
  write(layout.tables(0) + 1, 0, inode_bitmap);

  const auto write_inode = [&](std::uint32_t number, const Fields& fields) {
    write(layout.tables(0) + 2, (number - 1) * inode_size, fields);
  };
  write_inode(root_inode, inode(S_IFDIR | 0700, 3, layout.root(), 1));
  write_inode(journal_inode, inode(S_IFREG | 0600, 1, layout.journal(), journal_blocks));
  write_inode(lost_and_found_inode, inode(S_IFDIR | 0700, 2, layout.lost_and_found(), 1));
  write(layout.root(), 0,
        directory({{".", root_inode}, {"..", root_inode}, {"lost+found", lost_and_found_inode}}));
  write(layout.lost_and_found(), 0, directory({{".", lost_and_found_inode}, {"..", root_inode}}));
  write(layout.journal(), 0, journal_superblock(layout));
}

}  // namespace
}  // namespace ext4

void format_ext4(BorrowedFd file, std::uint64_t size) {
  const std::uint64_t groups = std::clamp(size, smallest_ext4, largest_ext4) / smallest_ext4;
  check(::ftruncate(file.get(), static_cast<off_t>(groups * smallest_ext4)), "size the disk");
  ext4::write_layout(file, {static_cast<std::uint32_t>(groups), ext4::random_uuid()});
}

}  // namespace hutch
