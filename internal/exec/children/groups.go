// Package children finds, measures and kills the processes that a job's code has started, even those that have left their
// process group. Read groups.go first. Groups is safe for concurrent use.
package children

import (
	"maps"
	"slices"
	"sync"
	"syscall"
)

// Groups is the process groups of running commands. A worker and its node each keep one, so that the commands
// end whichever of the two dies.
type Groups struct {
	// Tree finds the processes that have left those groups.
	Tree Tree

	mu     sync.Mutex
	groups map[int]bool
}

// Set adds or removes the process group of a command.
func (s *Groups) Set(group int, running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.groups == nil {
		s.groups = map[int]bool{}
	}
	delete(s.groups, group)
	if running && group > 1 { // to kill(2), -1 and 0 mean far more than one group
		s.groups[group] = true
	}
}

// List returns the commands' groups, and those that their children have made.
func (s *Groups) List() []int {
	groups := s.registered()
	for _, pid := range s.Tree.members() {
		if group, err := syscall.Getpgid(pid); err == nil {
			groups = append(groups, group)
		}
	}
	return groups
}

func (s *Groups) registered() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.groups))
}

// Kill ends the groups and every other member of the tree.
func (s *Groups) Kill() {
	for _, group := range s.registered() {
		KillGroup(group)
	}
	s.Tree.kill()
}

// KillGroup ignores the error, which says that the group has ended already.
func KillGroup(group int) { _ = syscall.Kill(-group, syscall.SIGKILL) }
