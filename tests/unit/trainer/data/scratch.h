// A folder of files for one test.
#pragma once

#include <zlib.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace tender::trainer::data {

class Scratch {
 public:
  Scratch() : path_(std::filesystem::temp_directory_path() / "tender-data-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) std::abort();
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }

  void Write(const std::string& name, const std::string& content) const {
    const std::filesystem::path file = path_ + "/" + name;
    std::filesystem::create_directories(file.parent_path());
    std::filesystem::remove(file);  // Truncating would make ext4 flush it.
    std::ofstream(file) << content;
  }

 private:
  std::string path_;
};

inline std::string IdxFile(const std::vector<uint32_t>& shape, const std::string& values) {
  std::string file = {0, 0, 8, static_cast<char>(shape.size())};
  for (const uint32_t size : shape) {
    for (int shift = 24; shift >= 0; shift -= 8) file += static_cast<char>(size >> shift);
  }
  return file + values;
}

inline std::string Gzipped(std::string plain) {
  std::string packed(plain.size() + 1024, 0);
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(plain.data()),
                  .avail_in = static_cast<uInt>(plain.size()),
                  .next_out = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_out = static_cast<uInt>(packed.size())};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

inline std::string NpyFile(const std::string& dictionary, const std::string& values) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(dictionary.size() + 1) + '\0' + dictionary +
         '\n' + values;
}

}  // namespace tender::trainer::data
