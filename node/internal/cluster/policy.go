package cluster

import (
	"slices"
	"time"
)

// The policy is pure: it looks at the members and names the next step, and is asked again after each.

const maxVoters = 5

// A memberState is a member as the leader judges it.
type memberState struct {
	Member
	leader   bool
	inLog    bool          // the log knows it
	caughtUp bool          // a non-voter that has applied the log
	mayShare bool          // the leader has not seen that it has no share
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

// goneFor reports whether s has been dead for that long, or is sure to stay so because a live node has taken its place.
func (s memberState) goneFor(limit time.Duration, all []memberState) bool {
	return !s.Alive && (s.deadFor >= limit || slices.ContainsFunc(all, func(other memberState) bool {
		return other.Alive && (other.Name == s.Name || other.Addr == s.Addr)
	}))
}

// nextMemberStep keeps the log's list of members true. A dead member that may have a share stays in it until a node
// takes its name or an operator forgets it, since node://* would otherwise leave its files out without a word.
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

// nextVoterStep leads towards 1, 3 or 5 healthy voters. It promotes before it demotes, so the count is even only on
// the way, and never falls below an odd count that it has had.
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
