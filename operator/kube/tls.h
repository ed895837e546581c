// Whom a connection trusts, and which certificate it shows.
#pragma once

#include <openssl/types.h>

#include <atomic>
#include <memory>
#include <string>

#include "operator/kube/credentials.h"
#include "operator/kube/identity.h"

namespace tender::kube {

// Each throws std::runtime_error unless its arguments are usable PEM.
void CheckAuthority(const std::string& ca_pem);
void CheckKeyPair(const std::string& certificate_pem, const std::string& key_pem);

// cpprestsdk parses all of the system's roots for each connection, which takes 40 ms. This hides them from
// OpenSSL's defaults, for the whole process; a TlsPolicy without a CA still finds them. It calls setenv().
void HideSystemRoots();

// Replaces cpprestsdk's verification, which trusts the system's roots beside the cluster's, and accepts a
// matching common name even when the certificate's alternative names do not match.
class TlsPolicy {
 public:
  // `host` is the name or address that the server must prove. Throws std::runtime_error.
  TlsPolicy(const Credentials& credentials, std::string host, Identity identity);

  // The policy must outlive every handshake made with `context`. Throws std::runtime_error.
  void Apply(SSL_CTX* context);
  // Why the last certificate was refused, with the remedy. Empty if it was not.
  std::string Refusal() const;

 private:
  static int Verify(X509_STORE_CTX* chain, void* policy);

  std::shared_ptr<X509_STORE> roots_;
  std::string host_;
  Identity identity_;
  bool verify_;
  std::atomic<int> last_error_ = 0;
};

}  // namespace tender::kube
