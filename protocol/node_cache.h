// What the operator and the agent agree on about the node cache.
#pragma once

namespace tender::protocol {

// The kubelet creates it, for root. It holds a folder for each user.
inline constexpr char kCompileCacheFolder[] = ".compiled";

// In an entry's folder. It holds an empty file for each pod that is about to use the entry.
inline constexpr char kPinsDir[] = "/pins";

// How the lines of a sweeper's log begin that `helm test` repeats.
inline constexpr char kCacheUsable[] = "the cache works: ";
inline constexpr char kCacheUnusable[] = "the cache cannot be used: ";

}  // namespace tender::protocol
