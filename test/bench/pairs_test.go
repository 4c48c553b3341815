package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"hash/maphash"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/shuffled/shuffled/test/clustertest"
)

const pairs = 3

// contender makes the command that writes one job's parts into the folder out.
type contender func(out string) *exec.Cmd

// data returns the path of one of the inputs that peers/setup builds.
func data(name string) string {
	home, _ := os.UserHomeDir()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	return filepath.Join(cmp.Or(os.Getenv("PEERS"), filepath.Join(cache, "mapreduce-peers")), "data", name)
}

func ours(c *clustertest.Cluster, args ...string) contender {
	return func(out string) *exec.Cmd { return c.Command(append(slices.Clone(args), "-o", out)...) }
}

func peer(name, job, input string, env ...string) contender {
	return func(out string) *exec.Cmd {
		command := exec.Command("peers/run", name, job, input, out)
		command.Env = append(os.Environ(), env...)
		return command
	}
}

// under runs a contender under another command, such as taskset.
func (c contender) under(wrap ...string) contender {
	return func(out string) *exec.Cmd {
		inner := c(out)
		command := exec.Command(wrap[0], slices.Concat(wrap[1:], inner.Args)...)
		command.Dir, command.Env = inner.Dir, inner.Env
		return command
	}
}

// once times one run from a clean start, and sums up its output.
func once(b *testing.B, c contender, dir string) (float64, digest) {
	b.Helper()
	out := filepath.Join(dir, "out")
	defer os.RemoveAll(out)
	return timed(b, c, out), digestOf(b, out)
}

// timed returns the seconds that one run takes from a clean start.
func timed(b *testing.B, c contender, out string) float64 {
	b.Helper()
	seconds, _ := measured(b, c, out, c(out).Args)
	return seconds
}

// measured is timed, and also returns the peak memory of the run's largest process, in MiB. A native peer is one process.
// The files among args are the run's inputs.
func measured(b *testing.B, c contender, out string, args []string) (seconds, peak float64) {
	b.Helper()
	command := c(out)
	syscall.Sync()
	warm(b, args)
	began := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v: %v\n%s", command.Args, err, output)
	}
	return time.Since(began).Seconds(), float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}

// warm reads the arguments that are files, so that they are in the page cache whatever ran before.
//
// It then fills and frees memory of three times their size, up to 3 GiB. A virtual machine may give free memory back to its host
// within seconds, and whichever contender touched it next would pay up to 2 s a GiB for that.
func warm(b *testing.B, args []string) {
	var size int64
	for _, arg := range args {
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o100 == 0 {
			if size += info.Size(); exec.Command("cat", arg).Run() != nil {
				b.Fatalf("cannot read %s", arg)
			}
		}
	}
	const fill = "import mmap, sys; n = int(sys.argv[1]); m = mmap.mmap(-1, n * 4096, mmap.MAP_PRIVATE); m.madvise(mmap.MADV_HUGEPAGE); m[::4096] = bytes(n)"
	if output, err := exec.Command(tool("records/bin/python"), "-c", fill, fmt.Sprint(1+min(3*size, 3<<30)/4096)).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
}

// A rival is what a contender is measured against. Same says whether their outputs agree.
type rival struct {
	name string
	contender
	same func(a, b digest) bool
}

// race reports how many times as fast the first contender is as the second.
func race(b *testing.B, first, second contender, same func(a, b digest) bool) {
	b.Helper()
	raceAll(b, first, rival{"other", second, same})
}

// raceAll is race against several rivals, which run in turn.
func raceAll(b *testing.B, first contender, rivals ...rival) {
	b.Helper()
	var firsts []float64
	others, dir := make([][]float64, len(rivals)), b.TempDir()
	for range pairs {
		seconds, got := once(b, first, dir)
		firsts = append(firsts, seconds)
		for i, r := range rivals {
			out := filepath.Join(dir, "out")
			seconds, peak := measured(b, r.contender, out, r.contender(out).Args)
			want := digestOf(b, out)
			if err := os.RemoveAll(out); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(peak, "MiB-largest-"+r.name)
			if others[i] = append(others[i], seconds); !r.same(got, want) {
				b.Fatalf("the outputs differ: %+v and %s's %+v", got, r.name, want)
			}
		}
	}
	b.Logf("seconds: %.3g against %.3g", firsts, others)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(firsts), "s")
	for i, r := range rivals {
		b.ReportMetric(median(others[i]), "s-"+r.name)
		b.ReportMetric(median(others[i])/median(firsts), "x-"+r.name)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// digest holds checksums of an output's lines: as a set, in order, and with the names of their parts. The first ignores the
// tab that Hadoop Streaming puts after a key with no value.
type digest struct {
	lines, set, sequence, parts uint64
	sorted                      bool
}

func sameSet(a, b digest) bool      { return a.lines > 0 && a.lines == b.lines && a.set == b.set }
func sameSequence(a, b digest) bool { return a.lines > 0 && a.sequence == b.sequence }
func sameParts(a, b digest) bool    { return a.lines > 0 && a.parts == b.parts }
func bothSorted(a, b digest) bool   { return a.lines > 0 && a.sorted && b.sorted }

var seed = maphash.MakeSeed()

func digestOf(b *testing.B, dir string) digest {
	const odd = 1099511628211
	d := digest{sorted: true}
	var last []byte
	parts, _ := filepath.Glob(filepath.Join(dir, "part-*"))
	for _, part := range parts {
		file, err := os.Open(part)
		if err != nil {
			b.Fatal(err)
		}
		d.parts = d.parts*odd + maphash.String(seed, filepath.Base(part))
		lines := bufio.NewScanner(file)
		lines.Buffer(make([]byte, 1<<20), 1<<26)
		for lines.Scan() {
			sum := maphash.Bytes(seed, lines.Bytes())
			member := maphash.Bytes(seed, bytes.TrimSuffix(lines.Bytes(), []byte{'\t'}))
			d = digest{d.lines + 1, d.set + member, d.sequence*odd + sum, d.parts*odd + sum, d.sorted && string(last) <= string(lines.Bytes())}
			last = append(last[:0], lines.Bytes()...)
		}
		if err := cmp.Or(lines.Err(), file.Close()); err != nil {
			b.Fatal(err)
		}
	}
	return d
}
