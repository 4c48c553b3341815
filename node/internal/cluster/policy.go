package cluster

import (
	"slices"
	"time"
)

// The policy is pure: it looks at the members and names the next step, and is asked again after each.

const maxVoters = 5

// A standing is a member as the leader judges it.
type standing struct {
	Member
	leader   bool
	recorded bool          // the log knows it
	caughtUp bool          // a non-voter that has applied the log
	mayShare bool          // the leader has not seen that it has no share
	deadFor  time.Duration // as far as this leader has seen
}

type verb int

const (
	rest verb = iota
	record
	forget
	promote
	demote
	handOver
)

type step struct {
	verb    verb
	members []standing
}

// votersAmong returns how many of n nodes should vote. An even number would tolerate no more losses than one less.
func votersAmong(n int) int { return min(n-1+n%2, maxVoters) }

func (s standing) healthy() bool { return s.Alive && !s.retiring }

// goneFor reports whether s has been dead for that long, or is sure to stay so because a live node has taken its place.
func (s standing) goneFor(limit time.Duration, all []standing) bool {
	return !s.Alive && (s.deadFor >= limit || slices.ContainsFunc(all, func(other standing) bool {
		return other.Alive && (other.Name == s.Name || other.Addr == s.Addr)
	}))
}

// nextMemberStep keeps the log's list of members true. A dead member that may have a share stays in it until a node
// takes its name or an operator forgets it, since node://* would otherwise leave its files out without a word.
func nextMemberStep(all []standing, pace pace) step {
	for _, s := range all {
		if s.Alive && !s.recorded {
			return step{record, []standing{s}}
		}
		renewed := slices.ContainsFunc(all, func(other standing) bool { return other.Alive && other.Name == s.Name })
		if !s.Voter && s.goneFor(pace.forget, all) && (!s.mayShare || renewed) {
			return step{forget, []standing{s}}
		}
	}
	return step{}
}

// nextVoterStep leads towards 1, 3 or 5 healthy voters. It promotes before it demotes, so the count is even only on
// the way, and never falls below an odd count that it has had.
func nextVoterStep(all []standing, pace pace) step {
	voters := filter(all, func(s standing) bool { return s.Voter })
	heirs := filter(voters, func(s standing) bool { return s.healthy() && !s.leader })
	failed := filter(voters, func(s standing) bool { return s.retiring || s.goneFor(pace.replace, all) })
	dead := filter(voters, func(s standing) bool { return !s.Alive })
	// A dead voter is demoted before one that is retiring, which still helps to make a majority.
	surplus := slices.Concat(dead, filter(voters, func(s standing) bool { return s.retiring && !s.leader }))
	candidates := filter(all, func(s standing) bool { return !s.Voter && s.healthy() })
	spares := filter(candidates, func(s standing) bool { return s.caughtUp })
	even := len(voters)%2 == 0

	switch {
	case len(heirs) > 0 && slices.ContainsFunc(failed, func(s standing) bool { return s.leader }):
		return step{handOver, heirs}
	case even && len(surplus) > 0:
		return step{demote, surplus[:1]}
	case len(spares) > 0 && (even && len(voters) < maxVoters || !even && len(failed) > 0):
		return step{promote, spares[:1]}
	case even && len(heirs) > 0 && (len(candidates) == 0 || len(voters) > maxVoters):
		return step{demote, heirs[len(heirs)-1:]}
	case !even && len(dead) == 0 && len(voters) < maxVoters && len(spares) >= 2:
		return step{promote, spares[:2]}
	}
	return step{}
}
