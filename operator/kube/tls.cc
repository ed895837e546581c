#include "operator/kube/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cstdlib>
#include <stdexcept>
#include <utility>
#include <vector>

namespace tender::kube {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> Reader(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

// Without it, OpenSSL would ask at the terminal.
int NoPassword(char*, int, int, void*) { return -1; }

std::vector<Owned<X509>> ParseCertificates(const std::string& pem, const std::string& what) {
  std::vector<Owned<X509>> certificates;
  const auto reader = Reader(pem);
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  ERR_clear_error();
  if (certificates.empty()) {
    throw std::runtime_error(what + " is damaged or not PEM: it must start with -----BEGIN CERTIFICATE-----");
  }
  return certificates;
}

Owned<EVP_PKEY> ParseKey(const std::string& pem) {
  Owned<EVP_PKEY> key(PEM_read_bio_PrivateKey(Reader(pem).get(), nullptr, NoPassword, nullptr),
                      EVP_PKEY_free);
  ERR_clear_error();
  if (!key) throw std::runtime_error("the client key must be a PEM private key without a password");
  return key;
}

const std::string& SystemRootsFile() {
  static const std::string file = [] {
    const char* chosen = std::getenv(X509_get_default_cert_file_env());
    return std::string(chosen != nullptr ? chosen : X509_get_default_cert_file());
  }();
  return file;
}

std::shared_ptr<X509_STORE> LoadRoots(const std::string& ca_pem) {
  std::shared_ptr<X509_STORE> roots(X509_STORE_new(), X509_STORE_free);
  if (ca_pem.empty()) {
    X509_STORE_load_file(roots.get(), SystemRootsFile().c_str());
    X509_STORE_set_default_paths(roots.get());
    ERR_clear_error();
  } else {
    for (const auto& root : ParseCertificates(ca_pem, "the certificate authority")) {
      X509_STORE_add_cert(roots.get(), root.get());
    }
  }
  // As in kubectl, the authority may be an intermediate one.
  X509_STORE_set_flags(roots.get(), X509_V_FLAG_PARTIAL_CHAIN);
  return roots;
}

void UseKeyPair(SSL_CTX* context, const Identity& identity) {
  const auto chain = ParseCertificates(identity.certificate_pem, "the client certificate");
  bool used = SSL_CTX_use_certificate(context, chain.front().get()) == 1 &&
              SSL_CTX_use_PrivateKey(context, ParseKey(identity.key_pem).get()) == 1;
  for (size_t i = 1; used && i < chain.size(); ++i)
    used = SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1;
  if (used) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  throw std::runtime_error(std::string("cannot use the client certificate: ") +
                           (reason ? reason : "unknown cause"));
}

}  // namespace

void CheckAuthority(const std::string& ca_pem) { ParseCertificates(ca_pem, "the certificate authority"); }

void CheckKeyPair(const std::string& certificate_pem, const std::string& key_pem) {
  const auto chain = ParseCertificates(certificate_pem, "the client certificate");
  const bool matches = X509_check_private_key(chain.front().get(), ParseKey(key_pem).get()) == 1;
  ERR_clear_error();
  if (!matches) throw std::runtime_error("the client key does not belong to the client certificate");
}

void HideSystemRoots() {
  SystemRootsFile();
  setenv(X509_get_default_cert_file_env(), "/dev/null", 1);
}

TlsPolicy::TlsPolicy(const Credentials& credentials, std::string host, Identity identity)
    : roots_(LoadRoots(credentials.ca_pem)),
      host_(std::move(host)),
      identity_(std::move(identity)),
      verify_(!credentials.skip_tls_verify) {}

void TlsPolicy::Apply(SSL_CTX* context) {
  ERR_clear_error();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set1_cert_store(context, roots_.get());
  if (verify_) SSL_CTX_set_cert_verify_callback(context, Verify, this);
  if (!identity_.certificate_pem.empty()) UseKeyPair(context, identity_);
}

int TlsPolicy::Verify(X509_STORE_CTX* chain, void* policy) {
  auto& self = *static_cast<TlsPolicy*>(policy);
  X509_VERIFY_PARAM* expected = X509_STORE_CTX_get0_param(chain);
  X509_VERIFY_PARAM_set_hostflags(expected,
                                  X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (X509_VERIFY_PARAM_set1_ip_asc(expected, self.host_.c_str()) != 1 &&
      X509_VERIFY_PARAM_set1_host(expected, self.host_.c_str(), self.host_.size()) != 1) {
    return 0;
  }
  X509_STORE_CTX_set_verify_cb(chain, [](int passed, X509_STORE_CTX*) { return passed; });
  const bool passed = X509_verify_cert(chain) == 1;
  self.last_error_ = passed ? X509_V_OK : X509_STORE_CTX_get_error(chain);
  return passed ? 1 : 0;
}

std::string TlsPolicy::Refusal() const {
  const int error = last_error_;
  if (error == X509_V_OK) return "";
  if (error == X509_V_ERR_HOSTNAME_MISMATCH || error == X509_V_ERR_IP_ADDRESS_MISMATCH) {
    return "its certificate is not for " + host_ + ": use a name that it lists, or set tls-server-name";
  }
  return std::string("its certificate is not trusted (") + X509_verify_cert_error_string(error) +
         "): check the certificate authority and the clock";
}

}  // namespace tender::kube
