// The labels, annotations and names by which Kueue and Volcano know a group of pods.
#pragma once

namespace tender::protocol {

inline constexpr char kKueue[] = "kueue";
inline constexpr char kKueueQueueLabel[] = "kueue.x-k8s.io/queue-name";
inline constexpr char kKueuePriorityLabel[] = "kueue.x-k8s.io/priority-class";
inline constexpr char kKueueGroupLabel[] = "kueue.x-k8s.io/pod-group-name";
inline constexpr char kKueueIndexLabel[] = "kueue.x-k8s.io/pod-group-pod-index";
inline constexpr char kKueueCountAnnotation[] = "kueue.x-k8s.io/pod-group-total-count";
inline constexpr char kKueueRoleAnnotation[] = "kueue.x-k8s.io/role-hash";
inline constexpr char kKueueRetriableAnnotation[] = "kueue.x-k8s.io/retriable-in-group";
inline constexpr char kKueueGate[] = "kueue.x-k8s.io/admission";
inline constexpr char kKueueManaged[] = "kueue.x-k8s.io/managed";  // Its webhook's label, and its finalizer.

inline constexpr char kVolcanoApiVersion[] = "scheduling.volcano.sh/v1beta1";
inline constexpr char kVolcanoGroupAnnotation[] = "scheduling.k8s.io/group-name";
inline constexpr char kVolcanoScheduler[] = "volcano";

}  // namespace tender::protocol
