#include "testbench/tools/telemetry/access.hpp"

#include <openssl/pem.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <memory>
#include <system_error>

#include <fmt/core.h>
#include <boost/algorithm/string/trim.hpp>

#include "nim/sim/input_error.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/system/addresses.hpp"

namespace nim::telemetry {
namespace {

constexpr std::size_t largest_file = 1U << 20U;
constexpr std::size_t shortest_token = 16;
constexpr std::size_t longest_token = 1024;

[[noreturn]] void refuse(std::string_view flag, const std::string& value, std::string_view why) {
  throw InputError(fmt::format("{} {}: {}", flag, scenario::printable(value), why));
}

std::string text_of(std::string_view flag, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(largest_file + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) {
    refuse(flag, path, "cannot be read: " + std::generic_category().message(errno));
  }
  if (!file.eof()) {
    refuse(flag, path, "is larger than 1 MiB");
  }
  text.resize(static_cast<std::size_t>(file.gcount()));
  return text;
}

/// Null if the text holds none. A key that needs a password is none, and nobody is asked for it.
template <class Object>
auto read_pem(const std::string& text, Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
              void (*release)(Object*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  return std::unique_ptr<Object, decltype(release)>(
      read(source.get(), nullptr, no_password, nullptr), release);
}

Tls load_tls(const std::string& certificate_file, const std::string& key_file) {
  Tls tls{text_of("--tls-cert", certificate_file), text_of("--tls-key", key_file)};
  const auto certificate = read_pem(tls.certificate_chain, PEM_read_bio_X509, X509_free);
  const auto key = read_pem(tls.private_key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!certificate) {
    refuse("--tls-cert", certificate_file, "holds no certificate in PEM form");
  }
  if (!key) {
    refuse("--tls-key", key_file, "holds no private key in PEM form without a password");
  }
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    refuse("--tls-key", key_file, "is not the key of that certificate");
  }
  return tls;
}

std::string load_token(const std::string& file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const std::string text = text_of("--token-file", file);
  const std::string_view token = boost::trim_copy(std::string_view(text).substr(
      text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  const bool is_plain = std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; });
  if (!is_plain || token.size() < shortest_token || token.size() > longest_token) {
    refuse("--token-file", file,
           fmt::format("must hold one word of {} to {} ASCII characters", shortest_token,
                       longest_token));
  }
  return std::string(token);
}

Endpoint parse_endpoint(std::string_view flag, const std::string& text) {
  Endpoint endpoint;
  std::string_view port = text;
  if (const std::size_t colon = text.rfind(':'); colon != std::string::npos) {
    port.remove_prefix(colon + 1);
    const std::string host = text.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) {
      endpoint.address = host.substr(1, host.size() - 2);
    } else if (host != "localhost") {
      endpoint.address = host.find(':') == std::string::npos ? host : "";
    }
  }
  const auto [end, error] = std::from_chars(port.begin(), port.end(), endpoint.port);
  if (error != std::errc{} || end != port.end() || !system::parse_ip(endpoint.address)) {
    refuse(flag, text,
           "give a port up to 65535, alone or after a numeric address, as in 8000, "
           "127.0.0.1:8000 or [::1]:8000");
  }
  return endpoint;
}

}  // namespace

bool is_loopback(const std::string& address) {
  const auto ip = system::parse_ip(address);
  return ip &&
         (ip->version == wire::IpVersion::v4 ? ip->bytes[0] == 127 : ip == system::parse_ip("::1"));
}

Guard load_guard(const GuardFiles& files) {
  Guard guard;
  if (files.certificate && files.key) {
    guard.tls = load_tls(*files.certificate, *files.key);
  } else if (files.certificate || files.key) {
    throw InputError("--tls-cert and --tls-key need each other");
  }
  if (files.token) {
    guard.token = load_token(*files.token);
  }
  return guard;
}

Endpoint endpoint_of(std::string_view flag, const std::string& text, const Guard& guard) {
  Endpoint endpoint = parse_endpoint(flag, text);
  if (!is_loopback(endpoint.address) && !(guard.tls && guard.token)) {
    refuse(flag, text, "an address beyond loopback needs --tls-cert, --tls-key and --token-file");
  }
  return endpoint;
}

Endpoint unguarded_endpoint_of(std::string_view flag, const std::string& text, const Guard& guard) {
  Endpoint endpoint = parse_endpoint(flag, text);
  if (!is_loopback(endpoint.address)) {
    refuse(flag, text, "its protocol has neither TLS nor a token, so it listens on loopback alone");
  }
  if (guard.token) {
    refuse(flag, text, "its protocol has no token, so it would be a way round --token-file");
  }
  return endpoint;
}

}  // namespace nim::telemetry
