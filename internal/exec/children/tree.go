package children

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// treeVariable is the environment variable that holds the mark of a process's Tree.
const treeVariable = "SHUFFLED_FAMILY"

// Tree is a worker, or an in-process runner, with every process that descends from it. A process can leave its group and
// its session, and loses its parent when that exits, so members are recognized by a random mark that children inherit. The
// zero value has no members.
type Tree struct {
	mark uint64
	// inLimit says that the mark is in a resource limit, which is quick to read and which `env -i` does not clear.
	// Otherwise it is only in the environment: on macOS, and for a Runner, which shares its process with others.
	inLimit bool
}

// NewTree returns a tree with a new mark. The mark is so large that no resource limit has that value by chance, yet is
// less than "unlimited".
func NewTree() Tree { return Tree{mark: 1<<62 | rand.Uint64N(1<<61)} }

// OwnTree returns the tree in which a node has started this worker.
func OwnTree() Tree {
	var f Tree
	if f.mark, _ = strconv.ParseUint(os.Getenv(treeVariable), 10, 64); f.mark != 0 {
		f.MarkLimit(os.Getpid())
	}
	if f.inLimit {
		os.Unsetenv(treeVariable)
	}
	return f
}

// Variable returns the environment entry that carries the mark.
func (f Tree) Variable() string { return treeVariable + "=" + strconv.FormatUint(f.mark, 10) }

// Environment is what a command's environment must hold for the command to be a member.
func (f Tree) Environment() []string {
	if f.inLimit || f.mark == 0 {
		return nil
	}
	return []string{f.Variable()}
}

// members lists the tree's processes, except this one.
func (f Tree) members() []int {
	if f.mark == 0 {
		return nil
	}
	return f.search()
}

// kill ends the members, and then those that they have started meanwhile.
func (f Tree) kill() {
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

// PublicEnviron is this process's environment without our own variables, which may lead to the cluster's secret.
func PublicEnviron() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SHUFFLED_") })
}
