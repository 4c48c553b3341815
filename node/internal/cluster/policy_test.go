package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// memberStates reads members such as "L V V+dead S", named a, b, c, …: L leads, V votes, S is a spare that has
// caught up, and N is one that has not.
func memberStates(text string) []memberState {
	var all []memberState
	for i, word := range strings.Fields(text) {
		id := string(rune('a' + i))
		role, trait, _ := strings.Cut(word, "+")
		s := memberState{Member: Member{ID: id, Name: id, Addr: id, Alive: true, Voter: role == "L" || role == "V"}}
		s.leader, s.caughtUp, s.inLog = role == "L", role == "S", true
		switch trait {
		case "retiring":
			s.retiring = true
		case "new":
			s.inLog = false
		case "silent":
			s.Alive, s.deadFor = false, time.Second
		case "dead":
			s.Alive, s.deadFor = false, time.Minute
		case "buried":
			s.Alive, s.deadFor = false, 2*time.Hour
		case "sharing":
			s.Alive, s.deadFor, s.mayShare = false, 2*time.Hour, true
		case "moved":
			s.Alive, s.Addr, s.mayShare = false, string(rune('a'+i+1)), true
		case "renewed":
			s.Alive, s.Name, s.mayShare = false, string(rune('a'+i+1)), true
		case "wiped":
			s.Alive, s.Addr = false, string(rune('a'+i+1))
		}
		all = append(all, s)
	}
	return all
}

func describe(next step) string {
	text := []string{"rest", "record", "forget", "promote", "demote", "hand over to"}[next.action]
	for _, s := range next.members {
		text += " " + s.ID
	}
	return text
}

func TestNextVoterStep(t *testing.T) {
	for members, want := range map[string]string{
		"L":                       "rest",
		"L S":                     "rest",
		"L S N":                   "rest",
		"L S S+dead":              "rest",
		"L S S+retiring":          "rest",
		"L S S":                   "promote b c",
		"L V S":                   "promote c",
		"L V N":                   "rest",
		"L V":                     "demote b",
		"L V V S":                 "rest",
		"L V V S S":               "promote d e",
		"L V V V S":               "promote e",
		"L V V V":                 "demote d",
		"L V V V V S S":           "rest",
		"L V V V V V N":           "demote f",
		"L V V+dead":              "rest",
		"L V V V+buried V+buried": "rest",
		"L V V+silent S":          "rest",
		"L V V+silent S S":        "rest",
		"L V V+dead N":            "rest",
		"L V V+dead S":            "promote d",
		"L V V+wiped S":           "promote d",
		"L V V+dead V S":          "demote c",
		"L V+retiring V+dead V":   "demote c",
		"L V V+retiring":          "rest",
		"L V V+retiring S":        "promote d",
		"L V V+retiring V":        "demote c",
		"L+retiring":              "rest",
		"L+retiring S":            "promote b",
		"L+retiring V":            "hand over to b",
		"L+retiring V+dead V S":   "hand over to c",
		"L+retiring V+retiring":   "demote b",
	} {
		if got := describe(nextVoterStep(memberStates(members), defaultTiming)); got != want {
			t.Errorf("%s: got %s, want %s", members, got, want)
		}
	}
}

func TestNextMemberStep(t *testing.T) {
	for members, want := range map[string]string{
		"L S":           "rest",
		"L N+new":       "record b",
		"L N+dead":      "rest",
		"L N+buried":    "forget b",
		"L N+wiped S":   "forget b",
		"L V V+buried":  "rest",
		"L N+sharing":   "rest",
		"L N+moved S":   "rest",
		"L N+renewed S": "forget b",
	} {
		if got := describe(nextMemberStep(memberStates(members), defaultTiming)); got != want {
			t.Errorf("%s: got %s, want %s", members, got, want)
		}
	}
}

func TestVotersSettleWithoutShrinkingOrLosingTheMajority(t *testing.T) {
	count := func(all []memberState, keep func(memberState) bool) int { return len(filter(all, keep)) }
	votes := func(s memberState) bool { return s.Voter }
	hasMajority := func(all []memberState) bool {
		return 2*count(all, func(s memberState) bool { return s.Voter && s.Alive }) > count(all, votes)
	}
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		trait := func() string { return []string{"", "", "", "+retiring", "+dead"}[random.IntN(5)] }
		text := []string{"L", "L", "L+retiring"}[random.IntN(3)]
		voters := 1 + 2*random.IntN(3)
		for i := range voters - 1 + random.IntN(5) {
			text += fmt.Sprint(" ", map[bool]string{true: "V", false: "S"}[i < voters-1], trait())
		}
		all := memberStates(text)
		if !hasMajority(all) {
			continue
		}
		for steps := 0; applyStep(all, nextVoterStep(all, defaultTiming)); steps++ {
			if steps > 20 || !hasMajority(all) || count(all, votes) < voters {
				t.Fatalf("%s: step %d led to %+v", text, steps, all)
			}
		}
		healthy := count(all, memberState.healthy)
		want := max(voters, votersAmong(healthy))
		if count(all, votes) != want || count(all, func(s memberState) bool { return s.Voter && s.healthy() }) != min(want, healthy) {
			t.Fatalf("%s: settled at %+v", text, all)
		}
	}
}

func applyStep(all []memberState, next step) bool {
	for i := range all {
		named := slices.ContainsFunc(next.members, func(s memberState) bool { return s.ID == all[i].ID })
		if next.action == transferLeadership {
			all[i].leader = all[i].ID == next.members[0].ID
		} else if named {
			all[i].Voter = next.action == promote
		}
	}
	return next.action != noAction
}

func TestMayLeave(t *testing.T) {
	for members, want := range map[string]bool{
		"L+retiring":                       true,
		"S+retiring L":                     true,
		"L+retiring S":                     false,
		"V+retiring L":                     false,
		"L+retiring V V":                   false,
		"V+retiring V V":                   false,
		"V+retiring L V":                   true,
		"V+retiring L V N":                 false,
		"V+retiring V+dead V+dead S":       true,
		"L+retiring V+retiring V+retiring": true,
	} {
		var list []Member
		var leader string
		for _, s := range memberStates(members) {
			if list = append(list, s.Member); s.leader {
				leader = s.ID
			}
		}
		if got := mayLeave(list, "a", leader); got != want {
			t.Errorf("%s: got %t", members, got)
		}
	}
}
