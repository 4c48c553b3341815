package task

import (
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
)

// treeVariable holds the mark of the family that a process belongs to.
const treeVariable = "SHUFFLED_FAMILY"

// processTree is a worker, or a Runner, with every process that descends from it. A process can leave its group and its
// session, and loses its parent when that exits, so members are known by a random mark that children inherit.
// The zero value has no members.
type processTree struct {
	mark uint64
	// inLimit says that the mark is in a resource limit, which is quick to read and which `env -i` does not clear.
	// Otherwise it is only in the environment: on macOS, and for a Runner, which shares its process with others.
	inLimit bool
}

// newProcessTree picks a mark so large that no limit has that value by chance, yet less than "unlimited".
func newProcessTree() processTree { return processTree{mark: 1<<62 | rand.Uint64N(1<<61)} }

// ownProcessTree returns the family that a node has started this worker in.
func ownProcessTree() processTree {
	var f processTree
	if f.mark, _ = strconv.ParseUint(os.Getenv(treeVariable), 10, 64); f.mark != 0 {
		f.markLimit(os.Getpid())
	}
	if f.inLimit {
		os.Unsetenv(treeVariable)
	}
	return f
}

func (f processTree) variable() string { return treeVariable + "=" + strconv.FormatUint(f.mark, 10) }

// environment is what a command's environment must hold for the command to be a member.
func (f processTree) environment() []string {
	if f.inLimit || f.mark == 0 {
		return nil
	}
	return []string{f.variable()}
}

// members lists the family's processes, except this one.
func (f processTree) members() []int {
	if f.mark == 0 {
		return nil
	}
	return f.search()
}

// kill ends the members, and then those that they have started meanwhile.
func (f processTree) kill() {
	killed := map[int]bool{}
	for before := -1; len(killed) > before; {
		before = len(killed)
		for _, pid := range f.members() {
			if syscall.Kill(pid, syscall.SIGKILL) == nil {
				killed[pid] = true
			}
		}
	}
}
