#include "base/files.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "plugin/files/destination.h"
#include "plugin/files/reader_pod.h"
#include "protocol/archive.h"
#include "protocol/queue_names.h"

namespace tender::plugin {
namespace {

namespace fs = std::filesystem;
using protocol::Record;
using Records = std::vector<std::pair<Record, std::string>>;

class Copying : public testing::Test {
 protected:
  // A byte at a time, as a slow connection might bring them.
  static void Unpack(const Records& records, const fs::path& folder) {
    std::string archive;
    for (const auto& [kind, payload] : records) AppendRecord(kind, payload, archive);
    AppendRecord(Record::kEnd, "", archive);
    protocol::Unpacker unpacker(folder);
    protocol::ArchiveReader reader(
        [&](Record kind, std::string_view payload) { unpacker.Take(kind, payload); });
    for (const char& byte : archive) reader.Feed({&byte, 1});
  }

  void Copy(const Records& records, const std::string& local, const std::string& name) const {
    const Destination destination(At(local), name);
    Unpack(records, destination.Scratch());
    destination.Commit();
  }

  std::string At(const std::string& name) const { return root_.Path() / name; }
  std::string Text(const std::string& name) const { return ReadFile(At(name)).value_or("absent"); }
  int64_t Entries(const std::string& name) const {
    return std::distance(fs::directory_iterator(At(name)), {});
  }

 private:
  ScratchFolder root_{fs::temp_directory_path()};
};

const Records kOneFile = {{Record::kFile, "item"}, {Record::kContent, "new"}};
const Records kTree = {{Record::kFile, "item/a"}, {Record::kContent, "new"}, {Record::kFile, "item/sub/b"}};

TEST_F(Copying, GoesIntoAFolderThatExistsAndOtherwiseTakesTheName) {
  Copy(kOneFile, "renamed", "model");
  Copy(kOneFile, "deep/er/", "model");
  Copy(kTree, "deep", "step");
  Copy(kTree, "all", "");
  Copy(kTree, "deep", "");
  for (const char* name : {"renamed", "deep/er/model", "deep/step/a", "all/a", "deep/a"})
    EXPECT_EQ(Text(name), "new");
  EXPECT_EQ(Entries(""), 3);
  EXPECT_EQ(Entries("deep"), 4);
}

TEST_F(Copying, ChangesNothingUnlessAllArrivesAndFits) {
  fs::create_directories(At("out/sub/b"));
  WriteFileAtomically(At("out/a"), "old");
  EXPECT_THROW(Copy({kTree[0], kTree[1], {Record::kError, "broken"}}, "out", ""), std::runtime_error);
  EXPECT_THROW(Copy(kTree, "out", ""), std::runtime_error);
  EXPECT_EQ(Text("out/a"), "old");
  EXPECT_EQ(Entries("out"), 2);
}

TEST_F(Copying, NeverWritesOutsideItsFolder) {
  fs::create_directories(At("outside"));
  fs::create_directories(At("out"));
  for (const std::string& name :
       {std::string("../../outside/x"), At("outside/x"), std::string("item/../../x")})
    EXPECT_THROW(Copy({{Record::kFile, name}}, "out", ""), std::runtime_error);
  const std::string link = std::string("item/sub").append(1, '\0').append(At("outside"));
  EXPECT_THROW(Copy({{Record::kLink, link}, kTree[2]}, "out", ""), std::runtime_error);
  Copy({{Record::kLink, link}}, "out", "");
  Copy(kTree, "out", "");
  EXPECT_EQ(Text("out/sub/b"), "");
  EXPECT_EQ(Entries("outside"), 0);
}

TEST(ReaderPod, HasTheWorkersUserAndJoinsTheNodeThatHoldsTheClaim) {
  const Json job =
      Json::parse(R"({"metadata": {"name": "job", "uid": "1"}, "spec": {"checkpoint": {"claimName": "c"},
      "template": {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q", "azure.workload.identity/use": "true"}},
        "spec": {"containers": [{"name": "worker", "securityContext": {"runAsUser": 7}}]}}}})");
  const Json pods = Json::parse(R"({"items": [
      {"spec": {"nodeName": "old", "volumes": [{"persistentVolumeClaim": {"claimName": "c"}}]}, "status": {"phase": "Failed"}},
      {"spec": {"nodeName": "holder", "volumes": [{"persistentVolumeClaim": {"claimName": "c"}}]}}]})");
  const Json pod = ReaderPod(job, {.name = "p", .neighbour = HolderOf("c", pods), .restricted = true});
  EXPECT_EQ(pod["spec"]["containers"][0]["securityContext"]["runAsUser"], 7);
  EXPECT_THAT(pod["spec"]["affinity"].dump(), testing::HasSubstr(R"(["holder"])"));
  EXPECT_FALSE(pod["metadata"]["labels"].contains(protocol::kKueueQueueLabel));
  EXPECT_TRUE(pod["metadata"]["labels"].contains("azure.workload.identity/use"));
}

}  // namespace
}  // namespace tender::plugin
