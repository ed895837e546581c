#include "tests/unit/agent/simulation/world.h"

#include <algorithm>
#include <stdexcept>

namespace tender::agent::simulation {
namespace {

constexpr Millis kStep{250};
constexpr Time kStart{std::chrono::hours(1)};
constexpr Time kFaultsEnd = kStart + std::chrono::minutes(2);
constexpr Time kGiveUp = kStart + std::chrono::minutes(20);

}  // namespace

World::World(int seed)
    : dice_(seed),
      workers_(1 + dice_.Below(4)),
      fault_odds_(10 << dice_.Below(4)),
      now_(kStart),
      operator_(workers_, dice_.Below(4)),
      referee_(pods_, workers_) {}

Outcome World::Run() {
  for (; now_ < kGiveUp; now_ += kStep) {
    if (now_ >= operator_back_at_ && dice_.OneIn(3)) operator_.Reconcile(pods_, dice_, now_);
    if (const std::optional<protocol::Report>& verdict = operator_.Verdict()) {
      return {*verdict, referee_.Attempts(), static_cast<int>(pods_.size()) - workers_, fences_};
    }
    if (!pods_.empty() && now_ < kFaultsEnd && dice_.OneIn(fault_odds_)) InjectFault();
    for (Connection& connection : connections_) Deliver(connection);
    std::erase_if(connections_, [](const Connection& c) { return !c.accepted && c.member->link != &c; });
    for (Pod& pod : pods_) {
      if (!pod.ended && now_ >= pod.up_at) StepPod(pod);
    }
  }
  throw std::logic_error("a job ends once the faults do");
}

void World::InjectFault() {
  if (dice_.OneIn(6)) return void(operator_back_at_ = now_ + dice_.UpTo(Millis(90'000)));
  Pod& pod = *std::next(pods_.begin(), dice_.Below(static_cast<int>(pods_.size())));
  if (pod.ended || now_ < pod.cut_until) return;
  referee_.OnFault(pod);
  pod.troubled_until = Time::max();
  const int kind = dice_.Below(4);
  if (kind == 0) {
    pod.doomed = true;
  } else if (kind == 1) {
    pod.out_of_memory = dice_.OneIn(3);
    End(pod);
  } else if (kind == 2) {
    pod.cut_at = now_;
    pod.cut_until = now_ + dice_.UpTo(Millis(90'000));
    pod.troubled_until = pod.cut_until + kPeerTimeout;
  } else {
    // A reset that the coordinator hears of late or never.
    if (pod.link != nullptr) pod.link->up.Send(std::nullopt, now_ + dice_.UpTo(2 * kPeerTimeout));
    pod.link = nullptr;
    pod.member.OnLinkLost(now_);
    pod.troubled_until = now_ + kPeerTimeout;
  }
}

void World::Deliver(Connection& connection) {
  Pod& pod = *connection.member;
  Pod& host = *connection.coordinator;
  if (&pod != &host && (now_ < pod.cut_until || now_ < host.cut_until)) return;
  if (!host.coordinator || host.ended || now_ < host.up_at) CloseAtCoordinator(connection);
  while (host.coordinator && connection.accepted && connection.up.Ready(now_)) {
    std::optional<MemberStatus> status = connection.up.Take();
    if (!status || !host.coordinator->OnStatus(connection.id, std::move(*status), now_))
      CloseAtCoordinator(connection);
  }
  while (pod.link == &connection && connection.down.Ready(now_)) {
    if (const std::optional<Order> order = connection.down.Take()) {
      pod.heard = order->report;
      pod.member.OnOrder(*order, now_);
    } else {
      pod.link = nullptr;
      pod.member.OnLinkLost(now_);
    }
  }
}

void World::StepCoordinator(Pod& pod, Coordinator& coordinator) {
  if (pod.plans.Ready(now_)) {
    const int64_t roster = pod.plans.Take();
    coordinator.OnPlan({.superseded = folder_roster_ > roster});
    folder_roster_ = std::max(folder_roster_, roster);
  }
  const int64_t serial = coordinator.CurrentOrder().serial;
  const CoordinatorActions actions = coordinator.Step(now_);
  const Order& order = coordinator.CurrentOrder();
  if (order.serial != serial) referee_.OnOrder(pod, order, now_);
  if (actions.plan) pod.plans.Send(actions.plan->roster, Soon());
  for (Connection& connection : connections_) {
    if (std::ranges::count(actions.close, connection.id) > 0) CloseAtCoordinator(connection);
    if (std::ranges::count(actions.recipients, connection.id) > 0) connection.down.Send(order, Soon());
  }
}

void World::StepPod(Pod& pod) {
  if (now_ >= pod.cut_until && pod.doomed && !pod.sigterm_at) {
    pod.sigterm_at = now_;
    pod.member.OnSigterm(now_);
  }
  while (now_ >= pod.cut_until && pod.rosters.Ready(now_)) {
    pod.roster = pod.rosters.Take();
    pod.member.OnRoster(pod.roster, now_);
    if (pod.coordinator) pod.coordinator->OnRoster(pod.roster);
  }
  const bool fenced = pod.ranks && folder_roster_ > pod.ranks->roster;
  if (fenced) pod.member.OnFenced();
  AdvanceRanks(pod, dice_, now_);
  for (const MemberAction& action : pod.member.Step(now_)) {
    std::visit([&](const auto& one) { Perform(pod, one); }, action);
  }
  if (fenced && pod.ranks && (!pod.ranks->gone_at || pod.ranks->draining)) {
    throw std::logic_error("a newer roster in the checkpoint folder kills the ranks");
  }
  if (pod.coordinator) StepCoordinator(pod, *pod.coordinator);
  if (pod.member.MayExit(now_) && (!pod.coordinator || pod.coordinator->MayExit(now_))) {
    pod.last_words = pod.member.LastWords();
    End(pod);
  }
}

void World::End(Pod& pod) {
  pod.ended = true;
  if (pod.ranks) pod.ranks->truth->broken = true;
  pod.ranks.reset();
  Perform(pod, HangUp{});
}

void World::CloseAtCoordinator(Connection& connection) {
  if (!std::exchange(connection.accepted, false)) return;
  connection.down.Send(std::nullopt, Soon());
  if (auto& coordinator = connection.coordinator->coordinator) coordinator->OnLinkLost(connection.id);
}

Time World::Soon() { return now_ + (dice_.OneIn(10) ? dice_.UpTo(Millis(1000)) : Millis(0)); }

void World::Perform(Pod& pod, const Dial& dial) {
  Perform(pod, HangUp{});
  Pod& host = *std::ranges::find(pods_, dial.ip, &Pod::uid);
  pod.link = &connections_.emplace_back(Connection{.id = next_link_++, .member = &pod, .coordinator = &host});
}

void World::Perform(Pod& pod, const HangUp&) {
  if (Connection* link = std::exchange(pod.link, nullptr)) link->up.Send(std::nullopt, Soon());
}

void World::Perform(Pod& pod, const MemberStatus& status) {
  if (pod.link != nullptr) pod.link->up.Send(status, Soon());
}

void World::Perform(Pod& pod, const StartRanks& start) {
  const int draw = dice_.Below(8 * workers_);
  pod.ranks = Ranks{.truth = referee_.OnStart(pod, start),
                    .roster = start.roster,
                    .fate = draw < 4    ? Ranks::Fate::kCrash
                            : draw == 4 ? Ranks::Fate::kHang
                                        : Ranks::Fate::kFinish,
                    .fate_at = now_ + dice_.UpTo(Millis(12'000)),
                    .progress_at = now_};
}

void World::Perform(Pod& pod, const TerminateRanks&) {
  if (!pod.ranks) return;
  pod.ranks->truth->broken = pod.ranks->draining = true;
  pod.ranks->gone_at = now_ + dice_.UpTo(dice_.OneIn(3) ? 2 * kGrace : Millis(500));
}

void World::Perform(Pod& pod, const KillRanks&) {
  if (!pod.ranks) return;
  const bool fenced = folder_roster_ > pod.ranks->roster;
  fences_ += fenced ? 1 : 0;
  referee_.OnKill(*pod.ranks, fenced, now_);
  pod.ranks->truth->broken = true;
  pod.ranks->draining = false;
  pod.ranks->gone_at = now_ + dice_.UpTo(kSlowestKill);
}

}  // namespace tender::agent::simulation
