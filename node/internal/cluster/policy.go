package cluster

import (
	"slices"
	"time"
)

// The functions here decide changes of membership, and do no I/O. Each returns one step, which reconcile.go carries out
// before it asks again. A spare is a healthy non-voter that has caught up with the log.

const maxVoters = 5

// A memberState is what the leader knows about a member.
type memberState struct {
	Member
	leader   bool
	inLog    bool          // it is in Raft's configuration
	caughtUp bool          // a non-voter that has applied the log
	mayShare bool          // false only if the leader has seen it alive without a share
	deadFor  time.Duration // as far as this leader has seen
}

type action int

const (
	noAction action = iota
	addMember
	forget
	promote
	demote
	transferLeadership
)

type step struct {
	action  action
	members []memberState
}

// votersAmong returns how many of n nodes should vote. An even number would tolerate no more losses than one less.
func votersAmong(n int) int { return min(n-1+n%2, maxVoters) }

func (s memberState) healthy() bool { return s.Alive && !s.retiring }

// goneFor reports whether s has been dead for that long, or is dead and a live node has taken its name or address.
func (s memberState) goneFor(limit time.Duration, all []memberState) bool {
	return !s.Alive && (s.deadFor >= limit || slices.ContainsFunc(all, func(other memberState) bool {
		return other.Alive && (other.Name == s.Name || other.Addr == s.Addr)
	}))
}

// nextMemberStep adds live nodes to Raft's configuration, and removes long-dead non-voters. One that may have a share stays
// until a node takes its name or an operator forgets it, since node://* would otherwise silently omit its files.
func nextMemberStep(all []memberState, timing timing) step {
	for _, s := range all {
		if s.Alive && !s.inLog {
			return step{addMember, []memberState{s}}
		}
		renewed := slices.ContainsFunc(all, func(other memberState) bool { return other.Alive && other.Name == s.Name })
		if !s.Voter && s.goneFor(timing.forget, all) && (!s.mayShare || renewed) {
			return step{forget, []memberState{s}}
		}
	}
	return step{}
}

// nextVoterStep moves towards 1, 3 or 5 healthy voters. It promotes before it demotes, so the number of voters is even only
// during a replacement, and never falls below an odd number that it has reached.
func nextVoterStep(all []memberState, timing timing) step {
	voters := filter(all, func(s memberState) bool { return s.Voter })
	successors := filter(voters, func(s memberState) bool { return s.healthy() && !s.leader })
	failed := filter(voters, func(s memberState) bool { return s.retiring || s.goneFor(timing.replace, all) })
	dead := filter(voters, func(s memberState) bool { return !s.Alive })
	// A dead voter is demoted before one that is retiring, which still helps to make a majority.
	surplus := slices.Concat(dead, filter(voters, func(s memberState) bool { return s.retiring && !s.leader }))
	candidates := filter(all, func(s memberState) bool { return !s.Voter && s.healthy() })
	spares := filter(candidates, func(s memberState) bool { return s.caughtUp })
	even := len(voters)%2 == 0

	switch {
	case len(successors) > 0 && slices.ContainsFunc(failed, func(s memberState) bool { return s.leader }):
		return step{transferLeadership, successors}
	case even && len(surplus) > 0:
		return step{demote, surplus[:1]}
	case len(spares) > 0 && (even && len(voters) < maxVoters || !even && len(failed) > 0):
		return step{promote, spares[:1]}
	case even && len(successors) > 0 && (len(candidates) == 0 || len(voters) > maxVoters):
		return step{demote, successors[len(successors)-1:]}
	case !even && len(dead) == 0 && len(voters) < maxVoters && len(spares) >= 2:
		return step{promote, spares[:2]}
	}
	return step{}
}
