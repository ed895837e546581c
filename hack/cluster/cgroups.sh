# shellcheck shell=bash disable=SC2154
# Gives each node a cgroup tree of its own, on cgroup v1 and v2.

readonly cgroup_root=/sys/fs/cgroup

# Prints "CONTROLLERS PATH" for each cgroup v1 hierarchy that this process is in.
v1_hierarchies() { awk -F: '$2 != "" {print $2, $3}' /proc/self/cgroup; }

# A v2 machine can have a named v1 hierarchy too, so the memory controller decides.
is_cgroup_v2() { ! grep -qE '^[0-9]+:([^:]*,)?memory[,:]' /proc/self/cgroup; }

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

remove_cgroups() {
  [[ -f $dir/cgroups ]] || return 0
  local group
  while read -r group; do wait_for remove_cgroup "$group"; done <"$dir/cgroups"
}

make_cgroup() {
  wait_for remove_cgroup "$1"
  mkdir "$1"
  echo "$1" >>"$dir/cgroups"
}

# The node nests under the caller's cgroups, and so stays within the caller's limits.
enter_cgroup_v1() {
  local controllers path group
  while read -r controllers path; do
    group=$cgroup_root/${controllers#name=}$path/$1
    make_cgroup "$group"
    if [[ $controllers == cpuset ]]; then
      cat "$group/../cpuset.cpus" >"$group/cpuset.cpus"
      cat "$group/../cpuset.mems" >"$group/cpuset.mems"
      echo 1 >"$group/cgroup.clone_children"
    fi
    echo $BASHPID >"$group/cgroup.procs"
  done <<<"$(v1_hierarchies)"
}

# A cgroup that holds processes cannot delegate, so the node sits at the root.
enter_cgroup_v2() {
  local controller
  for controller in cpu cpuset memory pids hugetlb io; do
    if grep -qw $controller $cgroup_root/cgroup.controllers; then
      echo "+$controller" >$cgroup_root/cgroup.subtree_control
    fi
  done
  make_cgroup "$cgroup_root/$1"
  echo $BASHPID >"$cgroup_root/$1/cgroup.procs"
}

# Moves this shell to a new cgroup NAME, which becomes the root of the node that it boots next.
enter_cgroup() { if is_cgroup_v2; then enter_cgroup_v2 "$1"; else enter_cgroup_v1 "$1"; fi; }

# vacate_cgroup NAME PID...: once the node has booted, moves what started it out of the way of delegation.
vacate_cgroup() {
  is_cgroup_v2 || return 0
  local pid system=$cgroup_root/$1/system
  wait_for test -d "$system"
  for pid in "${@:2}"; do echo "$pid" >"$system/cgroup.procs"; done
}

# Runs inside the node.
mount_cgroups() {
  local controllers
  if is_cgroup_v2; then
    mount -t cgroup2 cgroup2 $cgroup_root
    mkdir $cgroup_root/system
    echo $$ >$cgroup_root/system/cgroup.procs
    wait_for sh -c "sed 's/[^ ]*/+&/g' $cgroup_root/cgroup.controllers >$cgroup_root/cgroup.subtree_control"
    return
  fi
  mount -t tmpfs tmpfs $cgroup_root
  while read -r controllers _; do
    mkdir "$cgroup_root/${controllers#name=}"
    mount -t cgroup -o "${controllers/name=/none,name=}" cgroup "$cgroup_root/${controllers#name=}"
  done <<<"$(v1_hierarchies)"
}
