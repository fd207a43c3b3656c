#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "base/file.h"

namespace tovrin {

// A file that the system pages in and out. Touching a page that the file has lost, or that the disk cannot give, would
// raise SIGBUS. So bytes are touched only under a Lease, and only once they are resident.
class MappedFile {
 public:
  // Makes a program that wants to write to the file wait, for as long as the system allows (45 s on Linux). Where there
  // are no leases, as on some network file systems, it still sees changes made before it was taken.
  class Lease {
   public:
    explicit Lease(const MappedFile& file);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    // Whether the file is as it was when it was mapped, and nobody has it open for writing.
    bool is_intact() const;

   private:
    friend class MappedFile;

    const MappedFile& mapped_;
    bool held_;
  };

  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const File& file() const { return file_; }
  std::byte* data() const { return data_; }  // read-only

  // These take a part of the mapping, and are safe to call from several threads.
  static bool is_resident(std::span<const std::byte> part);
  static void start_reading(std::span<const std::byte> part);
  static bool finish_reading(std::span<const std::byte> part);  // false if the disk failed

 private:
  File file_;
  std::byte* data_ = nullptr;
  bool has_leases_ = false;
};

}  // namespace tovrin
