#include <fmt/core.h>

#include "operator/api/json_access.h"
#include "protocol/queue_names.h"
#include "tests/unit/operator/scenario.h"

namespace tender::plan {
namespace {

constexpr char kInKueue[] = R"({"scheduling": {"kueueQueue": "team", "startTimeoutSeconds": 10}})";
constexpr char kVolcano[] = R"({"scheduling": {"volcanoQueue": "team", "startTimeoutSeconds": 10}})";
constexpr char kRole[] = "/metadata/annotations/kueue.x-k8s.io~1role-hash";

// Kueue's webhook.
void Take(Scenario& s, const Strings& names) {
  for (const std::string& name : names) s.pod(name).kueue.managed = s.pod(name).kueue.held = true;
}

void Admit(Scenario& s, const Strings& names) {
  Take(s, names);
  for (const std::string& name : names) s.pod(name).gated = s.pod(name).kueue.gated = false;
}

void TrainUnderKueue(Scenario& s) {
  s.Settle();
  Admit(s, {"job-0-0", "job-1-0"});
  s.Train();
}

void LoseNodeB(Scenario& s) {
  api::Node lost = Scenario::GpuNode("b");
  lost.not_ready_since = s.seen.now;
  s.SetNodes({Scenario::GpuNode("a"), lost});
  s.Wait(31);
}

TEST(Kueue, QueueingDoesNotCountTowardsTheStartTimeout) {
  Scenario s(kInKueue);
  s.Settle();
  Take(s, {"job-0-0", "job-1-0"});
  s.Wait(3600);
  EXPECT_EQ(s.Settle(), Strings{});
  EXPECT_EQ(s.status().reason, "Queued");
}

TEST(Kueue, NorDoesAReplacementsWaitForAdmission) {
  Scenario s(kInKueue);
  TrainUnderKueue(s);
  s.Remove("job-1-0");
  s.Settle();
  Take(s, {"job-1-1"});
  s.Wait(3600);
  EXPECT_EQ(s.Settle(), Strings{});
  Admit(s, {"job-1-1"});
  s.Poll({.attempt = 0});
  EXPECT_EQ(s.Settle(), Strings{});
  s.Wait(11);
  s.seen.has_rival = true;
  EXPECT_EQ(s.Settle(),
            (Strings{"end group job-0-0", "end group job-1-1", "delete job-0-0", "delete job-1-1"}));
  EXPECT_EQ(s.status().reason, "GangReleased");
}

TEST(Kueue, AReplacementThatAvoidsANodeKeepsItsGroupAndRole) {
  Scenario s(kInKueue);
  TrainUnderKueue(s);
  s.pod("job-1-0").ended = true;
  s.pod("job-1-0").reason = "UnexpectedAdmissionError";
  s.Settle();
  EXPECT_NE(s.Rendered("job-1-1", "/spec/affinity"), s.Rendered("job-1-0", "/spec/affinity"));
  EXPECT_EQ(s.Rendered("job-1-1", kRole), "worker");
  EXPECT_EQ(s.Rendered("job-0-0", kRole), "worker");
  EXPECT_EQ(s.pod("job-1-1").group, s.pod("job-0-0").group);
  EXPECT_TRUE(s.pod("job-1-0").kueue.held);
}

TEST(Kueue, APreemptedPodIsNoFailureHoweverItEnds) {
  Scenario s(kInKueue);
  TrainUnderKueue(s);
  s.pod("job-1-0").kueue.stopped = true;
  s.Exit("job-1-0", "worker", 137, "", "OOMKilled");
  EXPECT_EQ(s.Settle(), Strings{"delete job-1-0"});
  EXPECT_EQ(s.status().failures, 0);
  EXPECT_EQ(s.status().disruptions, 1);
  s.pod("job-1-0").ended = true;
  EXPECT_EQ(s.Settle().front(), "create job-1-1");
}

TEST(Kueue, APodThatWillNeverFailIsReleasedForItsReplacement) {
  Scenario s(kInKueue);
  TrainUnderKueue(s);
  s.pod("job-1-0").ended = s.pod("job-1-0").succeeded = true;
  EXPECT_EQ(s.Settle(), (Strings{"delete job-1-0", "release job-1-0", "create job-1-1", "roster job-0-0"}));
}

TEST(Kueue, AFailedJobsPodOnALostNodeDoesNotKeepTheQuota) {
  Scenario s(kInKueue);
  TrainUnderKueue(s);
  s.Poll({.state = protocol::JobState::kFailed, .reason = "FatalExitCode"});
  EXPECT_EQ(s.Settle(), (Strings{"end group job-0-0", "end group job-1-0", "stop job-0-0", "stop job-1-0"}));
  LoseNodeB(s);
  EXPECT_EQ(s.Settle(), Strings{"kill job-1-0"});
}

TEST(Kueue, PodsThatItMissedAreMadeAnewEachMinute) {
  Scenario s(kInKueue);
  s.Settle();
  const std::string group = s.pod("job-0-0").group;
  EXPECT_EQ(s.status().reason, "SchedulerMissing");
  s.Wait(59);
  EXPECT_EQ(s.Settle(), Strings{});
  s.Wait(1);
  EXPECT_EQ(s.Settle(), (Strings{"delete job-0-0", "delete job-1-0", "create job-0-1", "create job-1-1"}));
  EXPECT_NE(s.pod("job-0-1").group, group);
  EXPECT_EQ(s.status().disruptions, 0);
}

TEST(Kueue, AMissedReplacementIsMadeAnewAlone) {
  Scenario s(kInKueue);
  TrainUnderKueue(s);
  s.Remove("job-1-0");
  s.Settle();
  s.Wait(60);
  EXPECT_EQ(s.Settle(), (Strings{"delete job-1-1", "create job-1-2", "roster job-0-0"}));
}

TEST(Kueue, AnEarlierJobsPodIsReleasedOnlyOnceItIsDeleted) {
  Scenario s(kInKueue);
  TrainUnderKueue(s);
  s.pod("job-1-0").owner_uid = "earlier";
  EXPECT_EQ(s.Settle(), Strings{});
  s.pod("job-1-0").delete_by = s.seen.now;
  EXPECT_EQ(s.Settle(), Strings{"end group job-1-0"});
}

TEST(Queues, ATemplateCannotTakeAPodOutOfItsQueue) {
  Scenario kueue(kInKueue);
  kueue.EditSpec(R"({"template": {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "other"}},
                                  "spec": {"schedulingGates": [{"name": "mine"}]}}})");
  kueue.Settle();
  EXPECT_EQ(kueue.Rendered("job-0-0", "/metadata/labels/kueue.x-k8s.io~1queue-name"), "team");
  EXPECT_EQ(kueue.Rendered("job-0-0", "/spec/schedulingGates/1/name"), protocol::kKueueGate);
  Scenario volcano(kVolcano);
  volcano.EditSpec(R"({"template": {"spec": {"schedulerName": "default-scheduler"}}})");
  volcano.Settle();
  EXPECT_EQ(volcano.Rendered("job-0-0", "/spec/schedulerName"), "volcano");
}

TEST(Queues, ASchedulerThatTheTemplateNamesIsMissingIfItSaysNothingForAMinute) {
  Scenario s(R"({"template": {"spec": {"schedulerName": "mispelt"}}})");
  s.Settle();
  EXPECT_EQ(s.status().reason, "Starting");
  s.Wait(60);
  s.Settle();
  EXPECT_EQ(s.status().reason, "SchedulerMissing");
  EXPECT_TRUE(Has(s.status().message, R"(schedulerName is "mispelt")"));
}

TEST(Queues, AWorkerThatFitsNoNodeIsNotMerelyQueued) {
  Scenario s(kVolcano);
  s.EditSpec(R"({"memory": {"perProcess": "2Ti"}})");
  s.Settle();
  EXPECT_EQ(s.status().reason, "NoNodeFits");
}

TEST(Kueue, AnUnkillablePodKeepsItsPlaceUntilItIsDeletedByForce) {
  Scenario s(kInKueue);
  TrainUnderKueue(s);
  s.Poll({.attempt = 0, .stuck = {{"job-1-0-uid", 60}}});
  EXPECT_EQ(s.Settle(), Strings{"delete job-1-0"});
  s.Wait(3600);
  EXPECT_EQ(s.Settle(), Strings{});
  EXPECT_TRUE(Has(s.status().message, "pod job-1-0 has stopped. If it cannot, delete it with --force"));
  s.pod("job-1-0").deleted_at_once = true;
  EXPECT_EQ(s.Settle(), (Strings{"release job-1-0", "create job-1-1", "roster job-0-0"}));
}

TEST(Kueue, TheMeasurePodQueuesByItselfAndIsLetGo) {
  Scenario s(kInKueue);
  s.EditSpec(R"({"datasets": [{"name": "train", "claimName": "data"}],
                 "template": {"metadata": {"labels": {"kueue.x-k8s.io/priority-class": "high"}}}})");
  s.Settle();
  EXPECT_EQ(s.pod("job-measure-0").kueue.queue, "team");
  EXPECT_EQ(s.pod("job-measure-0").group, "");
  EXPECT_TRUE(Has(s.Rendered("job-measure-0", "/metadata/labels"), R"(priority-class":"high")"));
  Take(s, {"job-measure-0"});
  s.pod("job-measure-0").kueue.gated = true;
  EXPECT_EQ(s.Settle(), Strings{});
  EXPECT_EQ(s.status().reason, "Queued");
  Admit(s, {"job-measure-0"});
  s.Measure(kMi);
  EXPECT_EQ(s.seen.pods.size(), 2U);
  EXPECT_TRUE(s.pod("job-0-0").kueue.gated);
}

TEST(Kueue, ANamespacesDefaultQueueGetsTheWorkersAsOneGroup) {
  Scenario s;
  s.Settle();
  for (const char* name : {"job-0-0", "job-1-0"}) s.pod(name).kueue = {true, true, true, false, "default"};
  s.Settle();
  EXPECT_EQ(s.seen.pods.size(), 2U);
  EXPECT_EQ(s.pod("job-0-1").kueue.queue, "default");
  EXPECT_NE(s.pod("job-0-1").group, "");
  EXPECT_EQ(s.pod("job-1-1").group, s.pod("job-0-1").group);
  EXPECT_EQ(s.status().disruptions, 0);
}

TEST(Kueue, AJobThatNeedsAQueueAndNamesNoneIsToldSo) {
  Scenario s;
  s.Settle();
  s.pod("job-0-0").kueue = {.managed = true, .gated = true};
  EXPECT_EQ(s.Settle(), Strings{});
  EXPECT_TRUE(Has(s.status().message, "needs a queue. Name one in spec.scheduling.kueueQueue"));
}

constexpr char kTwoDatasets[] =
    R"({"datasets": [{"name": "a", "claimName": "data"}, {"name": "b", "claimName": "data"}]})";

TEST(Kueue, ALongStagingDoesNotKeepAPodFromBeingReady) {
  Scenario brief(kInKueue);
  brief.EditSpec(kTwoDatasets);
  brief.Measure(kMi);
  EXPECT_FALSE(Has(brief.Rendered("job-0-0", "/spec/initContainers"), "Always"));

  Scenario s(kInKueue);
  s.EditSpec(kTwoDatasets);
  s.Measure(339 * kGi);
  EXPECT_EQ(s.Rendered("job-0-0", "/spec/initContainers/0/args/1"), "--install=/tender/bin");
  EXPECT_EQ(s.Rendered("job-0-0", "/spec/initContainers/0/args/3"), "--make-entry=/tender/cache-b/cafe-f00d");
  EXPECT_EQ(s.Rendered("job-0-0", "/spec/initContainers/1/restartPolicy"), "Always");
  EXPECT_EQ(s.Rendered("job-0-0", "/spec/initContainers/2/args"),
            R"(["stage","--mark=/tender/run/stage-b","--after=/tender/run/stage-a"])");
  EXPECT_EQ(s.Rendered("job-0-0", "/spec/containers/0/command/2"), "--after=/tender/run/stage-b");
}

TEST(Kueue, SidecarsThatStageAreSeenAsInitContainers) {
  constexpr char kRuns[] = R"("state": {"running": {}})";
  const auto again = [&](int code) {
    return fmt::format(R"({}, "lastState": {{"terminated": {{"exitCode": {}, "message": "m"}}}})", kRuns,
                       code);
  };
  const auto states = [](const std::string& a, const std::string& b) {
    const api::Pod pod = api::ParsePod(api::Json::parse(fmt::format(
        R"({{"metadata": {{"annotations": {{"tender.dev/staged-beside": "stage-a stage-b"}}}},
             "status": {{"initContainerStatuses": [{{"name": "stage-a", {}}}, {{"name": "stage-b", {}}}],
                         "containerStatuses": [{{"name": "worker", "state": {{"running": {{}}}}}}]}}}})",
        a, b)));
    std::string text;
    for (const api::Container& c : pod.containers)
      text += c.terminated() ? c.message : c.running() ? "r" : "-";
    return text;
  };
  EXPECT_EQ(states(kRuns, kRuns), "r--");
  EXPECT_EQ(states(again(0), kRuns), "mr-");
  EXPECT_EQ(states(again(1), kRuns), "m--");
  EXPECT_EQ(states(again(0), again(0)), "mmr");
  EXPECT_EQ(states(again(0), std::string(kRuns) + R"(, "restartCount": 1)"), "mr");
}

TEST(Kueue, AScratchVolumeThatTenderChoseNeedsNoQuota) {
  for (const auto& [staging, request] : {std::pair{"Auto", ""}, {"Pod", "17Mi"}}) {
    Scenario s(kInKueue);
    s.EditSpec(
        fmt::format(R"({{"datasets": [{{"name": "a", "claimName": "data", "staging": "{}"}}]}})", staging));
    s.settings.node_cache = false;
    s.Measure(kMi);
    EXPECT_EQ(s.status().datasets[0].staging, api::Staging::kPod);
    EXPECT_EQ(s.Rendered("job-0-0", "/spec/containers/0/resources/requests/ephemeral-storage"), request);
  }
}

TEST(Volcano, TheGroupCountsPodsAndSetsNoResourcesAside) {
  Scenario s(kVolcano);
  s.EditSpec(R"({"workers": 3, "gpusPerWorker": 2, "template": {"spec": {"priorityClassName": "high"}}})");
  s.Settle();
  EXPECT_EQ(s.Rendered(s.pod("job-0-0").group, "/spec"),
            R"({"minMember":3,"priorityClassName":"high","queue":"team"})");
}

TEST(Volcano, ASchedulerThatSaysNothingForAMinuteIsMissing) {
  Scenario s(kVolcano);
  s.Settle();
  EXPECT_EQ(s.status().reason, "Queued");
  s.Wait(60);
  s.Settle();
  EXPECT_EQ(s.status().reason, "SchedulerMissing");
  s.pod("job-0-0").unschedulable = s.pod("job-1-0").unschedulable = "pod group is not ready";
  EXPECT_EQ(s.Settle(), Strings{});
  EXPECT_EQ(s.status().reason, "Queued");
}

TEST(Volcano, AReleasedGangHasNoGroupUntilItsNextTry) {
  Scenario s(kVolcano);
  s.Train();
  s.seen.has_rival = true;
  s.Poll({.attempt = 0});
  s.Remove("job-1-0");
  s.Settle();
  s.Wait(11);
  EXPECT_EQ(s.Settle(), (Strings{"delete job-0-0", "delete job-1-1"}));
  s.Remove("job-0-0");
  EXPECT_EQ(s.Settle(), Strings{"delete group"});
  s.Wait(60);
  EXPECT_EQ(s.Settle(), (Strings{"create group", "create job-0-2", "create job-1-2"}));
}

// Returns how many seconds the job's one placed worker kept its node.
int HoldOneNode(Scenario& s) {
  s.Wait(70);
  s.Settle();
  const std::string name = s.seen.pods.front()->name;
  s.Schedule(name, "a");
  int seconds = 0;
  for (; !s.pod(name).delete_by; seconds += 100) {
    s.Wait(100);
    s.Settle();
  }
  s.Remove(name);
  return seconds - 100;
}

TEST(Autoscalers, AJobOutwaitsNodesThatTakeTenMinutes) {
  Scenario s;
  EXPECT_EQ(HoldOneNode(s), 1200);
  EXPECT_EQ(HoldOneNode(s), 2400);
  EXPECT_EQ(HoldOneNode(s), 3600);
}

TEST(Autoscalers, SoInTheEndDoesOneThatGivesWayToARival) {
  Scenario s;
  s.seen.has_rival = true;
  EXPECT_EQ(HoldOneNode(s), 300);
  EXPECT_EQ(HoldOneNode(s), 600);
  EXPECT_EQ(HoldOneNode(s), 1200);
}

TEST(Autoscalers, ATimeoutThatTheUserSetStaysAsItIs) {
  Scenario s(R"({"scheduling": {"startTimeoutSeconds": 200}})");
  EXPECT_EQ(HoldOneNode(s), 200);
  EXPECT_EQ(HoldOneNode(s), 200);
}

TEST(NetworkPolicy, ComesBeforeEvenTheMeasurePod) {
  Scenario s(R"({"datasets": [{"name": "train", "claimName": "data"}]})");
  s.settings.network_policy = true;
  EXPECT_EQ(s.Settle(), (Strings{"create policy", "create job-measure-0"}));
}

TEST(NetworkPolicy, ARunningJobGetsOneAndKeepsItsPods) {
  Scenario s;
  s.Train();
  s.settings.network_policy = true;
  EXPECT_EQ(s.Settle(), Strings{"create policy"});
  EXPECT_EQ(s.status().phase, "Running");
}

}  // namespace
}  // namespace tender::plan
