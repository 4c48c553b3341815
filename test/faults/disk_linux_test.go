package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// ownMounts gives the test's goroutine, and the processes that it starts, a mount namespace of their own.
// The thread stays locked, so it ends with the test.
func ownMounts(t *testing.T) {
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Skipf("skipped: a mount namespace needs root: %v", err)
	}
	must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
}

// smallDisk is the folder of a tmpfs.
type smallDisk string

const diskSize = 16 << 20

func mountDisk(t *testing.T, dir string) smallDisk {
	must(t, os.MkdirAll(dir, 0o700))
	must(t, unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", diskSize)))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return smallDisk(dir)
}

func (d smallDisk) fill(t *testing.T) (free func()) {
	filler := filepath.Join(string(d), "filler")
	if err := os.WriteFile(filler, make([]byte, diskSize+1), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling %s: %v", d, err)
	}
	return func() { must(t, os.Remove(filler)) }
}

func TestAFullScratchDiskMovesWorkOrIsNamed(t *testing.T) {
	t.Parallel()
	ownMounts(t)
	c := clustertest.New(t)
	first, second, third := mountDisk(t, c.Path("first")), mountDisk(t, c.Path("second")), mountDisk(t, c.Path("third"))
	c.Add("--scratch-dir", string(first+","+second)).Start()
	c.Settle()
	first.fill(t)
	newGated(t, c, "another-disk", 4, 2).submit("-D", "map.attempts=1").finish()

	c.Until("the job's files are gone", func() bool { found, _ := filepath.Glob(c.Path("second/*/*")); return found == nil })
	free := second.fill(t)
	job := newGated(t, c, "nowhere", 4, 2)
	old := job.writeOld(3)
	job.submit("--overwrite").openAll()
	mentions(t, c.Expect(1, "wait", job.id).Stderr, "no space", "scratch", "n1")
	sameFiles(t, c.Files(job.output), old)

	spare := c.Add("--scratch-dir", string(third))
	spare.Start()
	c.Settle()
	newGated(t, c, "another-node", 4, 2).submit("-D", "map.attempts=1").finish()

	spare.Kill()
	free()
	job.submit("--overwrite").finish()
}

func TestAFullOutputDiskIsNamedAndTheOldOutputStays(t *testing.T) {
	t.Parallel()
	ownMounts(t)
	c := clustertest.Start(t, 1)
	disk := mountDisk(t, c.Path("results"))
	job := newGated(t, c, "job", 2, 2)
	job.output = "results/out"
	old := job.writeOld(3)
	job.submit("--overwrite").holdInReducers(1)
	free := disk.fill(t)
	job.openAll()
	mentions(t, c.Expect(1, "wait", job.id).Stderr, "no space", string(disk))
	sameFiles(t, c.Files(job.output), old)

	free()
	job.submit("--overwrite").finish()
}

func TestAFullDataDirectoryOfTheLeaderStopsNoJob(t *testing.T) {
	t.Parallel()
	ownMounts(t)
	c := clustertest.New(t)
	disks := map[*clustertest.Node]smallDisk{}
	for range 3 {
		n := c.Add("--scratch-dir", c.Path("scratch"))
		disks[n] = mountDisk(t, filepath.Join(n.Dir, "data"))
		n.Start()
	}
	c.Settle()
	job := newGated(t, c, "during", 8, 2).submit()
	job.holdInMaps(3)

	leader := c.Leader()
	free := disks[leader].fill(t)
	job.finish()
	c.Until("the job's files are gone", func() bool { return filesIn(leader, "blobs") == nil })
	free()
	free = disks[leader].fill(t)
	newGated(t, c, "after", 4, 2).submit().finish()

	// With another node gone, no job can be accepted unless this one has recovered.
	free()
	crash(others(c, leader)[0])
	job = newGated(t, c, "recovered", 2, 1).submit()
	job.awaitBegun(spec.KindMap, 2)
	job.finish()
}

func TestAJobThatFillsTheDataDirectorysDiskDoesNotStarveRaft(t *testing.T) {
	t.Parallel()
	ownMounts(t)
	c := clustertest.New(t)
	node := c.Add()
	disk := mountDisk(t, filepath.Join(node.Dir, "data"))
	node.Flags = []string{"--scratch-dir", filepath.Join(string(disk), "scratch")}
	node.Start()
	c.Settle()
	c.Write("in", "a\n")
	mapper := fmt.Sprint("yes $(seq -s, 99) | head -c ", 2*diskSize)
	mentions(t, c.Expect(1, "submit", "stream", "--mapper", mapper, "--reducer", "wc", "-i", "in", "-o", "out").Stderr, "no space", string(disk))
	newGated(t, c, "next", 2, 1).submit().finish()
	if log := node.Log(); strings.Contains(log, "can neither lead nor vote") {
		t.Errorf("the log could not be written:\n%s", log)
	}
}

// hang covers a folder with a file system whose server never answers, until the returned function is called.
func hang(t *testing.T, dir string) (mend func()) {
	server, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err == nil {
		t.Cleanup(func() { _ = server.Close() })
		err = unix.Mount("silent", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", server.Fd()))
	}
	if err != nil {
		t.Skipf("skipped: needs FUSE: %v", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	return func() { must(t, errors.Join(unix.Unmount(dir, unix.MNT_DETACH), server.Close())) }
}

func TestACallThatHangsInStorageBlocksNeitherRaftNorCancel(t *testing.T) {
	t.Parallel()
	ownMounts(t)
	c := clustertest.Start(t, 3)
	job := newGated(t, c, "job", 3, 3)
	job.output = "results/out"
	old := job.writeOld(3)
	job.submit("--overwrite", "-D", "storage.wait=1s").awaitBegun(spec.KindMap, 3)
	mend := hang(t, c.Path("results"))
	job.openAll()
	job.awaitDone(3, 0)
	c.Await(job.id, "every slot holds a reducer", func(_ spec.Status, attempts []spec.Attempt) bool {
		return len(slices.DeleteFunc(attempts, func(a spec.Attempt) bool { return a.ID.Task.Kind != spec.KindReduce })) == 3
	})

	// The job ends although its abort hangs too, and meanwhile other jobs run.
	cancelled := c.Begin(c.Command("cancel", job.id))
	newGated(t, c, "other", 2, 1).submit().finish()
	if result := cancelled(); result.Exit != 0 {
		t.Fatalf("cancel ended with %+v", result)
	}
	mentions(t, c.Expect(1, "wait", job.id).Stderr, "cancelled", "could not be removed")

	mend()
	files := c.Files(job.output)
	for name, content := range old {
		if files[name] != content {
			t.Errorf("the old output lost %s: %q", name, files)
		}
	}
}
