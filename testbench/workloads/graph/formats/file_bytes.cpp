#include "testbench/workloads/graph/formats/file_bytes.hpp"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

#include <fmt/core.h>
#include <zlib.h>

#include "nim/sim/input_error.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/workloads/graph/formats/limits.hpp"

namespace nim::workloads::graph::formats {

void refuse_file(const std::filesystem::path& file, std::string_view problem) {
  throw InputError(fmt::format("{}: {}", scenario::printable(file.string()), problem));
}

std::string bytes_of(const std::filesystem::path& file) {
  const auto check_size = [&file](std::uint64_t size) {
    if (size > largest_file.value) {
      refuse_file(file, "the file is too large; allowed: " + to_text(largest_file));
    }
  };
  std::error_code has_no_size;
  if (const std::uint64_t size = file_size(file, has_no_size); !has_no_size) {
    check_size(size);
  }
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(file.c_str(), "rb"), gzclose);
  int status = Z_ERRNO;
  std::string bytes;
  if (stream) {
    std::string chunk(std::size_t{1} << 16U, '\0');
    const auto room = static_cast<unsigned>(chunk.size());
    for (int count = 0; (count = gzread(stream.get(), chunk.data(), room)) > 0;) {
      check_size(bytes.size() + static_cast<std::size_t>(count));
      bytes.append(chunk, 0, static_cast<std::size_t>(count));
    }
    gzerror(stream.get(), &status);
  }
  if (status != Z_OK) {
    refuse_file(file, status == Z_ERRNO
                          ? "cannot be read: " + std::generic_category().message(errno)
                          : "the gzip data is damaged or cut short");
  }
  return bytes;
}

std::string plain_text_of(const std::filesystem::path& file) {
  std::string text = bytes_of(file);
  if (text.find('\0') != std::string::npos) {
    refuse_file(file,
                "this is UTF-16 or no text at all; allowed: text in UTF-8, which for a binary "
                "schedule of LogGOPSim is the GOAL "
                "text that txt2bin made it from, and for Chakra, files named PREFIX.RANK.et");
  }
  const auto blank_out = [&text](std::string_view odd, std::string_view plain) {
    for (std::size_t at = text.find(odd); at != std::string::npos; at = text.find(odd, at)) {
      text.replace(at, odd.size(), plain);
    }
  };
  blank_out("\xEF\xBB\xBF", "   ");
  blank_out("\xC2\xA0", "  ");
  blank_out("\r\n", " \n");
  blank_out("\r", "\n");
  return text;
}

}  // namespace nim::workloads::graph::formats
