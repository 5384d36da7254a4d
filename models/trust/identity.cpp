#include "models/trust/identity.hpp"

#include <openssl/conf.h>
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <array>
#include <string_view>
#include <utility>

#include "models/trust/openssl.hpp"

namespace nim::trust {
namespace {

// Extensions are in the syntax of OpenSSL's x509v3_config, and begin in one open section.

constexpr std::string_view key_identifiers = R"([extensions]
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid:always
)";

constexpr std::string_view may_certify = R"(basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
)";

/// The usage is SPDM's authentication of a responder.
constexpr std::string_view may_answer = R"(basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature
extendedKeyUsage = 1.3.6.1.4.1.412.274.3
)";

/// SPDM's extension, which marks the certificate that names the hardware.
constexpr std::string_view names_hardware = R"(1.3.6.1.4.1.412.274.6 = ASN1:SEQUENCE:spdm
[spdm]
only = SEQUENCE:hardware_identity
[hardware_identity]
oid = OID:1.3.6.1.4.1.412.274.2
)";

/// The TCG's DiceTcbInfo. `versions` are its fields 2 and 3.
std::string tcb_info(unsigned layer, const Digest& code, std::string_view versions = "") {
  return fmt::format(R"(2.23.133.5.4.1 = ASN1:SEQUENCE:tcb_info
[tcb_info]
vendor = IMPLICIT:0,UTF8:nimsim
{}
layer = IMPLICIT:4,INTEGER:{}
fwids = IMPLICIT:6,SEQUENCE:fwids
[fwids]
only = SEQUENCE:fwid
[fwid]
algorithm = OID:sha384
digest = FORMAT:HEX,OCTETSTRING:{}
)",
                     versions, layer, hex_of(code));
}

/// ECDSA hashes the key, the message and some random bytes into its nonce. OpenSSL 3.0 has no
/// RFC 6979, but a library context of our own can take those bytes from its generator for tests.
OSSL_LIB_CTX* context_without_chance() {
  // Never freed, since keys that have signed refer to it.
  static OSSL_LIB_CTX* const context = [] {
    OSSL_LIB_CTX* const made = OSSL_LIB_CTX_new();
    require_openssl(made != nullptr &&
                    RAND_set_DRBG_type(made, "TEST-RAND", nullptr, nullptr, nullptr) == 1);
    return made;
  }();
  ByteString stream(4096, 0x5A);
  const std::array parameters{
      OSSL_PARAM_construct_octet_string(OSSL_RAND_PARAM_TEST_ENTROPY, stream.data(), stream.size()),
      OSSL_PARAM_construct_end()};
  EVP_RAND_CTX* const generator = RAND_get0_private(context);  // Each thread has its own.
  require_openssl(generator != nullptr &&
                  EVP_RAND_CTX_set_params(generator, parameters.data()) == 1);
  return context;
}

struct Holder {
  KeyPair key;
  Owned<X509> certificate;
};

void set_subject(X509& certificate, const KeyPair& key, const std::string& common_name) {
  X509_NAME* const name = X509_get_subject_name(&certificate);
  for (const auto& [field, text] :
       {std::pair(NID_organizationName, bytes_of("nimsim TEST KEYS, trust nothing")),
        std::pair(NID_commonName, bytes_of(common_name))}) {
    require_openssl(X509_NAME_add_entry_by_NID(name, field, MBSTRING_UTF8, text.data(),
                                               static_cast<int>(text.size()), -1, 0) == 1);
  }
  constexpr int serial_bytes = 16;
  const auto serial =
      owned(BN_bin2bn(sha384(key.public_point()).data(), serial_bytes, nullptr), BN_free);
  require_openssl(BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(&certificate)) !=
                      nullptr &&
                  X509_set_pubkey(&certificate, key.native()) == 1);
}

void add_extensions(X509& certificate, X509& issuer, const std::string& text) {
  const auto source = owned(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree);
  const auto sections = owned(NCONF_new(nullptr), NCONF_free);
  require_openssl(NCONF_load_bio(sections.get(), source.get(), nullptr) == 1);
  X509V3_CTX setting{};
  X509V3_set_ctx(&setting, &issuer, &certificate, nullptr, nullptr, 0);
  X509V3_set_nconf(&setting, sections.get());
  require_openssl(X509V3_EXT_add_nconf(sections.get(), &setting, "extensions", &certificate) == 1);
}

/// With no issuer, the key certifies itself.
Holder certify(KeyPair key, const std::string& name, std::string_view extensions,
               const Holder* issuer) {
  Holder holder{std::move(key), owned(X509_new(), X509_free)};
  X509* const own = holder.certificate.get();
  const Holder& signer = issuer != nullptr ? *issuer : holder;
  set_subject(*own, holder.key, name);
  // A module has no calendar. That end is RFC 5280's way to say that there is none.
  require_openssl(X509_set_version(own, X509_VERSION_3) == 1 &&
                  X509_set_issuer_name(own, X509_get_subject_name(signer.certificate.get())) == 1 &&
                  ASN1_TIME_set_string_X509(X509_getm_notBefore(own), "20200101000000Z") == 1 &&
                  ASN1_TIME_set_string_X509(X509_getm_notAfter(own), "99991231235959Z") == 1);
  add_extensions(*own, *signer.certificate, fmt::format("{}{}", key_identifiers, extensions));
  const auto signing = owned(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require_openssl(EVP_DigestSignInit_ex(signing.get(), nullptr, "SHA384", context_without_chance(),
                                        nullptr, signer.key.native(), nullptr) == 1 &&
                  X509_sign_ctx(own, signing.get()) > 0);
  return holder;
}

Holder root_of(const Vendor& vendor) {
  return certify(vendor.root_key(), fmt::format("test root of seed {}", vendor.seed()), may_certify,
                 nullptr);
}

ByteString der_of(const Holder& holder) {
  const int size = i2d_X509(holder.certificate.get(), nullptr);
  require_openssl(size > 0);
  ByteString der(static_cast<std::size_t>(size));
  std::uint8_t* end = der.data();
  i2d_X509(holder.certificate.get(), &end);
  return der;
}

}  // namespace

Identity identity_of(const Vendor& vendor, std::uint32_t node, const Boot& boot) {
  // Each layer makes the next one's secret from its own, and from what it has measured of that.
  const Digest device_secret = vendor.device_secret(node);
  const Digest loader_secret = derive(device_secret, boot.loader_register);
  const Digest runtime_secret = derive(loader_secret, boot.runtime_register);
  const auto name = [node](const char* role) { return fmt::format("test node {} {}", node, role); };
  const std::string versions =
      fmt::format("version = IMPLICIT:2,UTF8:{}\nsvn = IMPLICIT:3,INTEGER:{}", boot.release,
                  boot.security_version);

  const Holder root = root_of(vendor);
  const Holder device = certify(KeyPair(device_secret), name("identity"),
                                fmt::format("{}{}", may_certify, names_hardware), &root);
  const Holder loader =
      certify(KeyPair(loader_secret), name("loader alias"),
              fmt::format("{}{}", may_certify, tcb_info(0, boot.measured.loader)), &device);
  const Holder runtime = certify(
      KeyPair(runtime_secret), name("runtime alias"),
      fmt::format("{}{}", may_answer, tcb_info(1, boot.measured.runtime, versions)), &loader);
  return {{der_of(root), der_of(device), der_of(loader), der_of(runtime)}, runtime.key};
}

ByteString root_certificate_of(const Vendor& vendor) { return der_of(root_of(vendor)); }

std::string pem_of(ByteView certificate) {
  const auto sink = owned(BIO_new(BIO_s_mem()), BIO_vfree);
  require_openssl(PEM_write_bio(sink.get(), PEM_STRING_X509, "", certificate.data(),
                                static_cast<long>(certificate.size())) > 0);
  std::string text(BIO_ctrl_pending(sink.get()), '\0');
  BIO_read(sink.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

}  // namespace nim::trust
