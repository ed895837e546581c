// The parts of a simulated job. Member and Coordinator are the real ones; all around them is a model.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>

#include "agent/recovery/coordinator.h"
#include "agent/recovery/member.h"

namespace tender::agent::simulation {

inline constexpr Millis kGrace{30'000};
inline constexpr Millis kNodeLoss{45'000};
inline constexpr Millis kSlowestKill{2000};
inline constexpr int kHangSeconds = 40;

class Dice {
 public:
  explicit Dice(int seed) : engine_(seed) {}

  int Below(int count) { return static_cast<int>(engine_() % count); }
  bool OneIn(int count) { return Below(count) == 0; }
  Millis UpTo(Millis most) { return Millis(Below(static_cast<int>(most.count()) + 1)); }

 private:
  std::mt19937 engine_;
};

// Delivers late, but in order.
template <class T>
class Channel {
 public:
  void Send(T item, Time due) { queue_.emplace_back(due, std::move(item)); }
  bool Ready(Time now) const { return !queue_.empty() && queue_.front().first <= now; }
  T Take() {
    T item = std::move(queue_.front().second);
    queue_.pop_front();
    return item;
  }

 private:
  std::deque<std::pair<Time, T>> queue_;
};

// What really happened in an attempt, whatever the agents believe.
struct Truth {
  std::string coordinator_uid;
  int number = 0;
  int clean_exits = 0;     // Workers that finished their work, unprompted.
  bool at_fault = false;   // A rank crashed or hung of its own accord.
  bool disturbed = false;  // A pod or a connection was hit.
  bool broken = false;     // A rank is gone, so the others cannot go on.
};

// One worker's ranks.
struct Ranks {
  enum class Fate { kFinish, kCrash, kHang };

  std::shared_ptr<Truth> truth;
  int64_t roster = 0;
  Fate fate = Fate::kFinish;
  Time fate_at;
  Time progress_at;
  bool alive = true;
  std::optional<Time> exited_zero_at;
  std::optional<Time> gone_at;  // Set by SIGTERM or SIGKILL.
  bool draining = false;
};

struct Connection;

struct Pod {
  Pod(std::string name, int index, int workers)
      : uid(std::move(name)), worker(index), member(uid, index, kGrace) {
    if (index == 0) coordinator.emplace(uid, workers, 1);
  }

  std::string uid;
  int worker;
  Member member;
  std::optional<Coordinator> coordinator;
  Time up_at;
  Channel<protocol::Roster> rosters;
  protocol::Roster roster;
  Channel<int64_t> plans;
  Connection* link = nullptr;
  std::optional<Ranks> ranks;
  protocol::Report heard;

  Time cut_at;
  Time cut_until;
  bool doomed = false;  // It gets SIGTERM as soon as it can be reached.
  std::optional<Time> sigterm_at;
  Time troubled_until;  // A fault may be felt until then.
  bool ended = false;
  bool out_of_memory = false;
  std::optional<protocol::Report> last_words;
};

// An empty item is the end of the stream.
struct Connection {
  LinkId id = 0;
  Pod* member = nullptr;
  Pod* coordinator = nullptr;
  bool accepted = true;  // The coordinator's end is open.
  Channel<std::optional<MemberStatus>> up;
  Channel<std::optional<Order>> down;
};

// Lets a pod's ranks work, die, hang or save, and tells its member.
void AdvanceRanks(Pod& pod, Dice& dice, Time now);

}  // namespace tender::agent::simulation
