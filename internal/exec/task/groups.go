package task

import (
	"maps"
	"slices"
	"sync"
	"syscall"
)

// groupSet is the process groups of running commands. A worker and its node each keep one, so that the commands
// end whichever of the two dies.
type groupSet struct {
	// processTree also holds the processes that have left those groups.
	processTree processTree

	mu     sync.Mutex
	groups map[int]bool
}

func (s *groupSet) set(group int, running bool) {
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

// list returns the commands' groups, and those that their children have made.
func (s *groupSet) list() []int {
	groups := s.registered()
	for _, pid := range s.processTree.members() {
		if group, err := syscall.Getpgid(pid); err == nil {
			groups = append(groups, group)
		}
	}
	return groups
}

func (s *groupSet) registered() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.groups))
}

func (s *groupSet) kill() {
	for _, group := range s.registered() {
		killGroup(group)
	}
	s.processTree.kill()
}

// killGroup ignores the error, which says that the group has ended already.
func killGroup(group int) { _ = syscall.Kill(-group, syscall.SIGKILL) }
