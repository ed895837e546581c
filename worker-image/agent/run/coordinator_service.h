// Connects the Coordinator to the members' sockets, the checkpoint folder and the report port.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "agent/evidence/board.h"
#include "agent/recovery/coordinator.h"
#include "agent/run/checkpoint_keeper.h"
#include "agent/run/link.h"
#include "agent/sys/http_server.h"

namespace tender::agent {

// Anyone can connect. A stranger is dropped at its first line, after 5 seconds, or when 32 more have come.
class CoordinatorService {
 public:
  // Throws std::system_error, with EADDRINUSE if a port is taken.
  CoordinatorService(EventLoop& loop, CheckpointKeeper& checkpoints, const protocol::WorkerConfig& config,
                     const std::string& pod_uid);

  // The only way in for worker 0's own member, whose pod UID the report shows to anyone.
  Fd ConnectLocally();
  void OnRoster(const protocol::Roster& roster) { coordinator_.OnRoster(roster); }
  void Step(Time now);
  bool MayExit(Time now) const { return coordinator_.MayExit(now); }

 private:
  LinkId Adopt(Fd socket, bool local);
  void AdmitStrangers();
  void OnReady(LinkId id, bool local);
  bool OnLine(LinkId id, bool local, std::string_view line);
  void Close(LinkId id);
  void Publish(const protocol::Report& report, Time now);
  std::string EncodedReport();

  EventLoop& loop_;
  CheckpointKeeper& checkpoints_;
  Coordinator coordinator_;
  std::map<LinkId, Link> links_;
  std::map<LinkId, Time> strangers_;  // With their deadlines.
  LinkId next_id_ = 0;
  Time log_at_;
  EvidenceBoard board_;
  Time read_board_at_;
  Fd listener_;
  EventLoop::Watch listener_watch_;

  std::mutex report_mutex_;
  protocol::Report report_;
  std::optional<protocol::Evidence> evidence_;
  HttpServer report_server_;
};

}  // namespace tender::agent
