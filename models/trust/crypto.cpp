#include "models/trust/crypto.hpp"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/param_build.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <iterator>

#include <boost/algorithm/hex.hpp>

#include "models/trust/openssl.hpp"

namespace nim::trust {
namespace {

Owned<BIGNUM> big_number_of(ByteView big_endian) {
  return owned(BN_bin2bn(big_endian.data(), static_cast<int>(big_endian.size()), nullptr), BN_free);
}

ByteString point_of(const BIGNUM& scalar) {
  const auto curve = owned(EC_GROUP_new_by_curve_name(NID_secp384r1), EC_GROUP_free);
  const auto point = owned(EC_POINT_new(curve.get()), EC_POINT_free);
  ByteString bytes(point_bytes);
  require_openssl(EC_POINT_mul(curve.get(), point.get(), &scalar, nullptr, nullptr, nullptr) == 1 &&
                  EC_POINT_point2oct(curve.get(), point.get(), POINT_CONVERSION_UNCOMPRESSED,
                                     bytes.data(), bytes.size(), nullptr) == bytes.size());
  return bytes;
}

/// Without `scalar`, it can only verify.
Owned<EVP_PKEY> key_of(ByteView point, const BIGNUM* scalar) {
  const auto list = owned(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  require_openssl(
      OSSL_PARAM_BLD_push_utf8_string(list.get(), OSSL_PKEY_PARAM_GROUP_NAME, "P-384", 0) == 1 &&
      OSSL_PARAM_BLD_push_octet_string(list.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(),
                                       point.size()) == 1 &&
      (scalar == nullptr ||
       OSSL_PARAM_BLD_push_BN(list.get(), OSSL_PKEY_PARAM_PRIV_KEY, scalar) == 1));
  const auto parameters = owned(OSSL_PARAM_BLD_to_param(list.get()), OSSL_PARAM_free);
  const auto maker = owned(EVP_PKEY_CTX_new_from_name(nullptr, "EC", nullptr), EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  require_openssl(EVP_PKEY_fromdata_init(maker.get()) == 1 &&
                  EVP_PKEY_fromdata(maker.get(), &key, EVP_PKEY_KEYPAIR, parameters.get()) == 1);
  return owned(key, EVP_PKEY_free);
}

/// OpenSSL's signatures are DER, of at most this length.
constexpr std::size_t longest_der_signature = signature_bytes + 8;

ByteString der_signature_of(ByteView signature) {
  const auto pair = owned(ECDSA_SIG_new(), ECDSA_SIG_free);
  Owned<BIGNUM> r = big_number_of(signature.first(digest_bytes));
  Owned<BIGNUM> s = big_number_of(signature.last(digest_bytes));
  ECDSA_SIG_set0(pair.get(), r.release(), s.release());
  ByteString der(longest_der_signature);
  std::uint8_t* end = der.data();
  const int size = i2d_ECDSA_SIG(pair.get(), &end);
  require_openssl(size > 0);
  der.resize(static_cast<std::size_t>(size));
  return der;
}

}  // namespace

void append(ByteString& out, ByteView bytes) { std::ranges::copy(bytes, std::back_inserter(out)); }

void append_number(ByteString& out, std::uint64_t value, std::size_t size) {
  for (; size > 0; --size, value >>= 8U) {
    out.push_back(static_cast<std::uint8_t>(value));
  }
}

std::uint32_t number_in(ByteView bytes) {
  std::uint32_t value = 0;
  for (std::size_t at = bytes.size(); at-- > 0;) {
    value = (value << 8U) | bytes[at];
  }
  return value;
}

ByteString bytes_of(std::string_view text) { return {text.begin(), text.end()}; }

std::string hex_of(ByteView bytes) {
  std::string text;
  text.reserve(2 * bytes.size());
  boost::algorithm::hex_lower(bytes.begin(), bytes.end(), std::back_inserter(text));
  return text;
}

std::string base64_of(ByteView bytes) {
  ByteString text((4 * ((bytes.size() + 2) / 3)) + 1);
  const int size = EVP_EncodeBlock(text.data(), bytes.data(), static_cast<int>(bytes.size()));
  return {text.begin(), text.begin() + size};
}

Digest sha384(ByteView bytes) {
  Digest digest{};
  require_openssl(SHA384(bytes.data(), bytes.size(), digest.data()) != nullptr);
  return digest;
}

Digest derive(const Digest& secret, ByteView purpose) {
  Digest derived{};
  require_openssl(HMAC(EVP_sha384(), secret.data(), digest_bytes, purpose.data(), purpose.size(),
                       derived.data(), nullptr) != nullptr);
  return derived;
}

ByteString random_bytes(std::size_t count) {
  ByteString bytes(count);
  require_openssl(RAND_bytes(bytes.data(), static_cast<int>(count)) == 1);
  return bytes;
}

// Only one digest in 2^194 is too large to be a private key.
KeyPair::KeyPair(const Digest& secret) {
  const Owned<BIGNUM> scalar = big_number_of(derive(secret, bytes_of("key")));
  point_ = point_of(*scalar);
  key_ = key_of(point_, scalar.get());
}

ByteString KeyPair::sign(ByteView message) const {
  const auto signer = owned(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::array<std::uint8_t, longest_der_signature> der{};
  std::size_t size = der.size();
  require_openssl(
      EVP_DigestSignInit(signer.get(), nullptr, EVP_sha384(), nullptr, key_.get()) == 1 &&
      EVP_DigestSign(signer.get(), der.data(), &size, message.data(), message.size()) == 1);
  const std::uint8_t* start = der.data();
  const auto pair = owned(d2i_ECDSA_SIG(nullptr, &start, static_cast<long>(size)), ECDSA_SIG_free);
  ByteString signature(signature_bytes);
  BN_bn2binpad(ECDSA_SIG_get0_r(pair.get()), signature.data(), digest_bytes);
  BN_bn2binpad(ECDSA_SIG_get0_s(pair.get()), &signature[digest_bytes], digest_bytes);
  return signature;
}

bool is_signed_by(ByteView public_point, ByteView message, ByteView signature) {
  const Owned<EVP_PKEY> key = key_of(public_point, nullptr);
  const auto verifier = owned(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require_openssl(EVP_DigestVerifyInit(verifier.get(), nullptr, EVP_sha384(), nullptr, key.get()) ==
                  1);
  const ByteString der = der_signature_of(signature);
  const int verdict =
      EVP_DigestVerify(verifier.get(), der.data(), der.size(), message.data(), message.size());
  ERR_clear_error();  // A bad signature may leave one, which TLS on this thread would then find.
  return verdict == 1;
}

}  // namespace nim::trust
