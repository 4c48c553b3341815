#!/usr/bin/env bash
# Runs a cluster of real nodes on loopback.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

usage() {
	cat >&2 <<USAGE
usage: $0 up N | status | kill I | restart I | down

  up N       start nodes 1 to N, wait for the voters, and print the variables to export:
               eval "\$($0 up 3)"
  status     list the nodes' processes, and the cluster as its leader sees it
  kill I     end node I as a crash would
  restart I  start node I again with its data, stopping it first if it runs
  down       stop all nodes and remove their data; the logs stay until the next up

  LOCAL_CLUSTER_DIR    data, logs and secret       (.local-cluster in the repository)
  LOCAL_CLUSTER_BIN    the binary                  (bin/shuffled in the repository)
  LOCAL_CLUSTER_PORT   node 1's port; node 2 gets the next, and so on (7440)
  LOCAL_CLUSTER_FLAGS  more flags for every node, cut at white space, such as "--slots 1"
All but the first are read by up, and remembered until down.
USAGE
	exit 2
}

die() {
	echo "local-cluster: $*" >&2
	exit 1
}

absolute() { if [[ $1 == /* ]]; then echo "$1"; else echo "$PWD/$1"; fi; }

dir=$(absolute "${LOCAL_CLUSTER_DIR:-$root/.local-cluster}")

# A user's own settings for another cluster must not reach these nodes.
unset SHUFFLED_CONFIG SHUFFLED_JOIN SHUFFLED_BOOTSTRAP_EXPECT SHUFFLED_ADVERTISE

# recall loads the arguments that `up` was called with: count, port, bin and flags.
recall() {
	[[ -f $dir/settings ]] || die "no cluster in $dir: start one with '$0 up 3'"
	{ read -r count && read -r port && IFS= read -r bin && read -r -a flags; } <"$dir/settings"
}

address() { echo "127.0.0.1:$((port + $1 - 1))"; }

addresses() {
	local i list=
	for ((i = 1; i <= count; i++)); do list+=,$(address "$i"); done
	echo "${list#,}"
}

client() { "$bin" "$@" --cluster "$(addresses)" --secret-file "$dir/secret"; }

# birth prints when a process started, and nothing if it has ended. The start time tells a node from an unrelated process
# that has since been given the same ID.
birth() {
	local stat fields
	if [[ -d /proc/self ]]; then
		{ read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 0
		read -r -a fields <<<"${stat##*) }"
		# A zombie that has threads left still holds its port and its lock.
		[[ ${fields[0]} == Z && ${fields[17]} == 1 ]] || echo "${fields[19]}"
	else
		LC_ALL=C TZ=UTC ps -o lstart= -p "$1" | tr -d ' ' || true
	fi
}

# running sets pid, and succeeds if node $1 is the very process that this script started.
running() {
	local born
	[[ -f $dir/node$1.pid ]] && read -r pid born <"$dir/node$1.pid" && [[ -n $born && $(birth "$pid") == "$born" ]]
}

stopped() { ! running "$1"; }

signal() { if running "$2"; then kill "-$1" "$pid" 2>/dev/null || true; fi; }

# within SECONDS COMMAND... repeats the command until it succeeds.
within() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.05
	done
}

start() {
	local join=()
	# Node 1 founds the cluster. From then on it has a secret and seeds, so even without its data it joins.
	[[ $2 == found ]] || join=(--join "$(addresses)")
	set -m # a process group of its own keeps this terminal's Ctrl-C from the node
	"$bin" start-node --name "node$1" --bind "$(address "$1")" --data-dir "$dir/node$1" --secret-file "$dir/secret" \
		${join[@]+"${join[@]}"} ${flags[@]+"${flags[@]}"} </dev/null >>"$dir/node$1.log" 2>&1 &
	set +m
	echo "$! $(birth $!)" >"$dir/node$1.pid"
	disown
}

stop() {
	local i
	for i in "$@"; do
		signal TERM "$i"
		signal CONT "$i"
	done
	for i in "$@"; do
		within 5 stopped "$i" || crash "$i"
	done
}

# Workers end by themselves when their node does.
crash() {
	signal KILL "$1"
	within 10 stopped "$1" || die "node $1 (process $pid) does not end"
}

must_run() {
	running "$1" || die "node $1 has exited; $dir/node$1.log ends:"$'\n'"$(tail -n 5 "$dir/node$1.log")"
}

# ask sets view to the list of nodes, without white space, and succeeds if one of them leads.
ask() {
	view=$(client nodes --json 2>/dev/null) || return 1
	view=${view//[[:space:]]/}
	[[ $view == *'"leader":true'* ]]
}

founded() {
	must_run 1
	[[ -f $dir/secret ]]
}

formed() {
	local i rest alive=0 voters=$((count < 3 ? 1 : count < 5 ? 3 : 5))
	for ((i = 1; i <= count; i++)); do must_run "$i"; done
	ask || return 1
	for ((i = 1; i <= count; i++)); do listed "$i" && alive=$((alive + 1)); done
	rest=${view//'"voter":true'/'"voter":tru'}
	((alive == count && ${#view} - ${#rest} == voters))
}

# listed succeeds if node $1 is alive, and has told the leader of its slots.
listed() {
	local entry="\"name\":\"node$1\"[^}]*\"state\":\"alive\"[^}]*\"slots\":[1-9]"
	[[ $view =~ $entry ]]
}

# back succeeds if the node is listed, or if too few nodes are running to elect a leader.
back() {
	local i others=0
	must_run "$1"
	for ((i = 1; i <= count; i++)); do running "$i" && others=$((others + 1)); done
	if ((2 * others <= count)); then
		(: <>"/dev/tcp/127.0.0.1/$((port + $1 - 1))") 2>/dev/null
	else
		ask && listed "$1"
	fi
}

up() {
	local i
	[[ $1 =~ ^[1-9][0-9]?$ ]] || usage
	if [[ -f $dir/settings ]]; then
		recall
		for ((i = 1; i <= count; i++)); do
			stopped "$i" || die "a cluster is running in $dir: '$0 down' ends it"
		done
		down
	fi
	bin=$(absolute "${LOCAL_CLUSTER_BIN:-$root/bin/shuffled}") port=${LOCAL_CLUSTER_PORT:-7440}
	[[ -x $bin ]] || die "no binary at $bin: run 'make build'"
	[[ $port =~ ^[1-9][0-9]{0,4}$ ]] || die "LOCAL_CLUSTER_PORT is '$port', which is no port"
	for ((i = 1; i <= $1; i++)); do
		[[ ! -e $dir/node$i && ! -e $dir/secret ]] || die "$dir holds files that down would remove: choose another LOCAL_CLUSTER_DIR"
	done
	mkdir -p "$dir"
	rm -f "$dir"/node[0-9].log "$dir"/node[0-9][0-9].log
	printf '%s\n' "$1" "$port" "$bin" "$(tr '\n' ' ' <<<"${LOCAL_CLUSTER_FLAGS:-}")" >"$dir/settings"
	recall

	trap down EXIT
	trap 'exit 130' INT TERM HUP
	start 1 found
	within 60 founded || die "node 1 did not start; see $dir/node1.log"
	for ((i = 2; i <= count; i++)); do start "$i" join; done
	within 60 formed || die "the cluster did not form; see the logs in $dir"
	trap - EXIT INT TERM HUP

	echo "local-cluster: $count up, with logs in $dir" >&2
	printf 'export SHUFFLED_CLUSTER=%s\nexport SHUFFLED_SECRET_FILE=%q\n' "$(addresses)" "$dir/secret"
}

status() {
	local i state
	for ((i = 1; i <= count; i++)); do
		if running "$i"; then state="process $pid"; else state=stopped; fi
		echo "node$i  $(address "$i")  $state  $dir/node$i.log"
	done
	echo
	client nodes
}

down() {
	local i all=()
	for ((i = 1; i <= count; i++)); do all+=("$i"); done
	stop "${all[@]}"
	for i in "${all[@]}"; do rm -rf "$dir/node$i" "$dir/node$i.pid"; done
	rm -f "$dir/secret" "$dir/settings"
}

choose() {
	recall
	if ! [[ $1 =~ ^[1-9][0-9]?$ ]] || (($1 > count)); then die "there is no node $1: the nodes are 1 to $count"; fi
}

case "$# ${1:-}" in
"2 up") up "$2" ;;
"1 status")
	recall
	status
	;;
"2 kill")
	choose "$2"
	crash "$2"
	;;
"2 restart")
	choose "$2"
	stop "$2"
	start "$2" join
	within 60 back "$2" || die "node $2 did not come back; see $dir/node$2.log"
	;;
"1 down")
	[[ -f $dir/settings ]] || exit 0
	recall
	down
	;;
*) usage ;;
esac
