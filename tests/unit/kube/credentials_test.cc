#include "operator/kube/credentials.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "operator/kube/identity.h"

namespace tender::kube {
namespace {

namespace fs = std::filesystem;

// One context, with everything named `name`.
std::string Config(const std::string& name, const std::string& user = "token: secret",
                   const std::string& cluster = "") {
  return "current-context: " + name + "\ncontexts: [{name: " + name + ", context: {cluster: " + name +
         ", user: " + name + "}}]\nclusters: [{name: " + name + ", cluster: {server: 'https://" + name +
         ".test', " + cluster + "}}]\nusers: [{name: " + name + ", user: {" + user + "}}]\n";
}

class Kubeconfig : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* name :
         {"KUBECONFIG", "KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"}) {
      unsetenv(name);
    }
    setenv("HOME", dir_.c_str(), 1);
  }
  void TearDown() override { fs::remove_all(dir_); }

  std::string Write(const std::string& name, const std::string& text) {
    fs::create_directories((dir_ / name).parent_path());
    std::ofstream(dir_ / name) << text;
    return dir_ / name;
  }
  Credentials Load(const std::string& text) { return LoadCredentials(Write("config", text), ""); }

  static testing::AssertionResult Refuses(const std::string& file, const std::string& context,
                                          const std::string& cause) {
    try {
      LoadCredentials(file, context);
    } catch (const std::runtime_error& error) {
      return testing::AssertionResult(std::string(error.what()).find(cause) != std::string::npos)
             << error.what();
    }
    return testing::AssertionFailure() << "it was accepted";
  }

 private:
  fs::path dir_ = fs::temp_directory_path() / ("tender-kubeconfig-" + std::to_string(getpid()));
};

TEST_F(Kubeconfig, TheFlagBeatsTheVariableWhichBeatsHome) {
  EXPECT_TRUE(Refuses("", "", "Pass --kubeconfig"));
  Write(".kube/config", Config("home"));
  EXPECT_EQ(LoadCredentials("", "").server, "https://home.test");
  setenv("KUBECONFIG", Write("variable", Config("variable")).c_str(), 1);
  EXPECT_EQ(LoadCredentials("", "").server, "https://variable.test");
  EXPECT_EQ(Load(Config("flag")).server, "https://flag.test");
}

TEST_F(Kubeconfig, InAListTheFirstFileToDefineANameWins) {
  const std::string list = "/no/such/file::" + Write("empty", "") + ":" +
                           Write("1", Config("a", "token: first")) + ":" +
                           Write("2", Config("a", "token: second")) + ":" + Write("3", Config("b"));
  setenv("KUBECONFIG", list.c_str(), 1);
  EXPECT_EQ(LoadCredentials("", "").token.value, "first");
  EXPECT_EQ(LoadCredentials("", "b").server, "https://b.test");
  EXPECT_TRUE(Refuses("", "c", "no context \"c\". Choose one of: a"));
}

TEST_F(Kubeconfig, AListOfMissingFilesDoesNotFallBackToAnotherCluster) {
  Write(".kube/config", Config("home"));
  setenv("KUBECONFIG", "/no/such/file", 1);
  EXPECT_TRUE(Refuses("", "", "KUBECONFIG=/no/such/file"));
}

TEST_F(Kubeconfig, APathIsRelativeToTheFileThatHoldsIt) {
  Write("users/token", " secret\r\n");
  const std::string list = Write("users/config", "users: [{name: a, user: {tokenFile: token}}]") + ":" +
                           Write("config", Config("a"));
  setenv("KUBECONFIG", list.c_str(), 1);
  EXPECT_EQ(ReadIdentity(LoadCredentials("", "")).token, "secret");
}

TEST_F(Kubeconfig, FollowsMergeKeysAndTakesNullsForAbsent) {
  const Credentials credentials = Load(R"(
base: &base {server: 'https://base.test', tls-server-name: inherited}
current-context: 1
contexts: [{name: 1, context: {cluster: a, user: a, namespace: team}}]
clusters: [{name: a, cluster: {server: 'https://own.test', <<: [*base], proxy-url: null}}]
users: [{name: a, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: aws, args: null, env: ~}}}]
)");
  EXPECT_EQ(credentials.server, "https://own.test");
  EXPECT_EQ(credentials.tls_server_name, "inherited");
  EXPECT_EQ(credentials.default_namespace, "team");
  EXPECT_EQ(credentials.exec.value_or(ExecPlugin()).argv, std::vector<std::string>{"aws"});
}

TEST_F(Kubeconfig, SendsNoSecretOverPlainHttp) {
  std::string text = Config("a");
  EXPECT_TRUE(Load(text.replace(text.find("https"), 5, "http")).token.empty());
}

TEST_F(Kubeconfig, ProxyUrlBeatsTheVariable) {
  setenv("https_proxy", "http://variable.test", 1);
  EXPECT_EQ(Load(Config("a")).proxy_url, "http://variable.test");
  EXPECT_EQ(Load(Config("a", "", "proxy-url: 'http://file.test'")).proxy_url, "http://file.test");
}

TEST_F(Kubeconfig, AnErrorNamesItsCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "current-context is not set"},
      {"a: [", "not valid YAML"},
      {"a: &a [*a]", "refers to itself"},
      {"just text", "expected keys and values"},
      {"current-context: a\ncontexts: {name: a}", "contexts must be a list"},
      {"current-context: a\ncontexts: [{name: a}, {name: a}]", "defined twice"},
      {"current-context: a\ncontexts: [{name: a, context: {cluster: b}}]", "no cluster \"b\""},
      {Config("a", "token: [x]"), "token must be a single value"},
      {Config("a", R"(token: "a\r\nb")"), "one line"},
      {Config("a", "tokenFile: absent"), "absent: No such file"},
      {Config("a", "client-certificate: a.crt"), "no key"},
      {Config("a", "auth-provider: {name: oidc}"), "exec plugin"},
      {Config("a", "exec: {command: x}"), "set apiVersion"},
      {Config("a", "", "certificate-authority-data: '-----BEGIN'"), "not base64"},
      {Config("a", "", "certificate-authority-data: “aGVsbG8=”"), "not base64"},
      {Config("a", "", "certificate-authority-data: aGVsbG8="), "not PEM"},
      {Config("a", "", "certificate-authority: /dev/null"), "is empty"},
      {Config("a", "", "certificate-authority: ."), "Is a directory"},
      {Config("a", "", "certificate-authority-data: aGVsbG8=, insecure-skip-tls-verify: true"), "remove one"},
      {Config("a", "", "insecure-skip-tls-verify: maybe"), "true or false"},
      {Config("a", "", "proxy-url: 'socks5://proxy.test'"), "only http://"},
  };
  for (const auto& [text, cause] : cases) EXPECT_TRUE(Refuses(Write("config", text), "", cause)) << text;
}

TEST_F(Kubeconfig, ATokenFileCaughtEmptyKeepsTheLastToken) {
  Write("token", "first");
  const Credentials credentials = Load(Config("a", "tokenFile: token"));
  IdentitySource source(credentials);
  const auto first = source.Get({}, {});
  Write("token", "");
  source.Refused(first);
  EXPECT_EQ(source.Get({}, {}), first);
  Write("token", "second");
  EXPECT_EQ(source.Get({}, {})->token, "second");
}

}  // namespace
}  // namespace tender::kube
