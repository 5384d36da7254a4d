#include "models/trust/image.hpp"

#include <string>

namespace nim::trust::image {

ByteString code_of(std::string_view line, std::size_t size) {
  const ByteString once = bytes_of(std::string(line) + "\n");
  ByteString code;
  while (code.size() < size) {
    append(code, once);
  }
  code.resize(size);
  return code;
}

ByteString build(const Config& config, const KeyPair& signer) {
  const ByteString loader_code = code_of("nimsim test loader", loader.size);
  const ByteString runtime_code =
      code_of("nimsim test runtime " + std::to_string(config.firmware), runtime.size);
  ByteString bytes = bytes_of(marker_text);
  append_number(bytes, config.security_version, security_version.size);
  append_number(bytes, config.firmware, release.size);
  append(bytes, sha384(loader_code));
  append(bytes, sha384(runtime_code));
  append(bytes, signer.public_point());
  append(bytes, signer.sign(bytes));
  append(bytes, loader_code);
  append(bytes, runtime_code);
  return bytes;
}

}  // namespace nim::trust::image
