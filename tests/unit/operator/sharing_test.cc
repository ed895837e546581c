#include "operator/plan/data/cache_keys.h"
#include "operator/plan/data/peers.h"
#include "tests/unit/operator/scenario.h"

namespace tender::plan {
namespace {

std::string With(const std::string& fields) {
  return R"({"datasets": [{"name": "train", "claimName": "data")" + fields + "}]}";
}

protocol::DatasetTask TaskOf(const Scenario& s, const std::string& pod, int container = 0) {
  return protocol::ParseDatasetTask(
      s.Rendered(pod, "/spec/initContainers/" + std::to_string(container) + "/env/0/value"));
}

protocol::WorkerConfig ConfigOf(const Scenario& s, const std::string& pod) {
  return protocol::ParseWorkerConfig(s.Env(pod, protocol::kConfigVariable));
}

void Stage(Scenario& s, const std::string& pod, const std::string& node) {
  s.Schedule(pod, node);
  s.container(pod, "stage-train").state = api::Container::State::kRunning;
}

std::optional<std::vector<protocol::DataPeer>> Told(Scenario& s) {
  s.Settle();
  return protocol::ParsePeersQuery("train", s.last.polls.at(0).query);
}

TEST(Peers, AreThePodsThatHaveBegunToStageEachWithItsOwnToken) {
  Scenario s(With(""));
  s.Measure(kGi);
  Stage(s, "job-0-0", "a");
  s.Schedule("job-1-0", "b");
  EXPECT_EQ(Told(s)->size(), 1U);

  Stage(s, "job-1-0", "b");
  const std::string token = TaskOf(s, "job-1-0").sharing.token;
  EXPECT_EQ(Told(s)->at(1), (protocol::DataPeer{token, "ip-of-job-1-0"}));
  EXPECT_EQ(ConfigOf(s, "job-1-0").sharing.token, token);
  EXPECT_NE(TaskOf(s, "job-0-0").sharing.token, token);
  EXPECT_NE(TaskOf(s, "job-1-0").report_token, token);

  s.Exit("job-1-0", "stage-train", 0,
         Encode(protocol::DatasetResult{.staged = {{"train", kGi, kGi, 5, 0, 7}}}, 4096));
  EXPECT_EQ(Told(s)->size(), 2U);
  EXPECT_EQ(s.status().datasets[0].staged.peer_bytes, 7);

  s.pod("job-1-0").delete_by = s.seen.now;
  EXPECT_EQ(Told(s)->size(), 1U);
}

TEST(Peers, AreNotNamedWhileAPodIsStartingOnANodeThatHasTheData) {
  Scenario s(With(""));
  s.Measure(kGi);
  s.seen.warm_nodes[CacheKeys(*s.seen.job).at(0)] = {"b"};
  Stage(s, "job-0-0", "a");
  s.Schedule("job-1-0", "b");
  EXPECT_FALSE(Told(s));
  Stage(s, "job-1-0", "b");
  EXPECT_EQ(Told(s)->size(), 2U);
}

TEST(Peers, AreNotWaitedForWhereTheyCannotHelp) {
  Scenario sharded(With(R"(, "placement": "Sharded", "shardBy": "Folder")"));
  sharded.Measure(kGi);
  EXPECT_EQ(TaskOf(sharded, "job-0-0").shard_by, protocol::ShardBy::kFolder);
  Scenario tiny(With(""));
  tiny.Measure(1000);
  Scenario alone(With(""));
  alone.EditSpec(R"({"workers": 1})");
  alone.Measure(kGi);
  for (const Scenario* s : {&sharded, &tiny, &alone}) {
    EXPECT_EQ(TaskOf(*s, "job-0-0").stagers, 1);
    EXPECT_TRUE(ConfigOf(*s, "job-0-0").sharing.datasets.empty());
  }
}

TEST(Peers, FormEvenGroupsOfAtMost64) {
  const api::JobSpec spec{.workers = 128, .spare_workers = 1};
  for (int worker = 0; worker < spec.pods(); ++worker) {
    EXPECT_EQ(GroupOf(spec, worker).size, 43);
    EXPECT_LT(GroupOf(spec, worker).place, 43);
  }
}

TEST(Peers, GetEarlierDatasetsFromALaterStagingContainer) {
  Scenario s(
      R"({"datasets": [{"name": "train", "claimName": "data", "staging": "Pod"}, {"name": "more", "claimName": "data"}]})");
  s.Measure(kMi);
  const protocol::Sharing sharing = TaskOf(s, "job-0-0", 1).sharing;
  ASSERT_EQ(sharing.datasets.size(), 2U);
  EXPECT_TRUE(Has(s.Rendered("job-0-0", "/spec/initContainers/1/volumeMounts"),
                  R"({"mountPath":")" + sharing.datasets[0].entry_dir +
                      R"(","name":"tender-data-train","readOnly":true,)"));
}

TEST(Staging, StatusSaysWhatAPodWaitsFor) {
  Scenario s(With(""));
  s.Measure(kGi);
  Stage(s, "job-0-0", "a");
  Stage(s, "job-1-0", "b");
  s.seen.polled.staging["job-1-0-uid"] = {.name = "train", .waiting_for = "a claim"};
  s.Settle();
  EXPECT_TRUE(Has(s.status().message, "Pod job-1-0 is waiting for a claim."));
}

TEST(Writable, MountsThePodsOwnCopyAndServesTheOriginal) {
  Scenario s(With(R"(, "writable": true)"));
  s.Measure(kGi);
  const protocol::DatasetTask task = TaskOf(s, "job-0-0");
  EXPECT_NE(task.view, TaskOf(s, "job-1-0").view);
  const std::string mounts = s.Rendered("job-0-0", "/spec/containers/0/volumeMounts");
  const std::string folder = s.seen.job->ns + "/";
  EXPECT_TRUE(Has(mounts, R"({"mountPath":"/data/train","name":"tender-cache","subPath":")" + folder +
                              task.view + "/data\"}"));
  EXPECT_TRUE(Has(mounts, R"({"mountPath":")" + ConfigOf(s, "job-0-0").sharing.datasets.at(0).entry_dir +
                              R"(","name":"tender-cache","readOnly":true,"subPath":")" + folder + task.entry +
                              "\"}"));
  EXPECT_TRUE(Has(mounts, R"({"mountPath":"/tender/views/train/pins","name":"tender-cache","subPath":")" +
                              folder + task.view + "/pins\"}"));
}

TEST(Writable, RequestsScratchSpaceForBothCopies) {
  Scenario s(With(R"(, "writable": true, "staging": "Pod")"));
  s.Measure(1);
  EXPECT_EQ(s.Rendered("job-0-0", "/spec/containers/0/resources/requests/ephemeral-storage"), "32Mi");
}

TEST(Writable, NeverFallsBackToTheSource) {
  Scenario s(With(R"(, "writable": true)"));
  s.settings.node_cache = false;
  s.seen.limits.scratch_bytes.max = 15 * kGi;
  s.Measure(10 * kGi);
  EXPECT_EQ(s.status().phase, "Failed");
  EXPECT_TRUE(Has(s.status().message, "A writable dataset must be staged"));
}

}  // namespace
}  // namespace tender::plan
