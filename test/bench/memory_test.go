package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/test/clustertest"
)

// peak runs a job with --memory 128MiB, and reports the most that all its processes held together.
func peak(b *testing.B, args ...string) { peakWithin(b, 128, args...) }

// peakWithin is peak with another --memory, in MiB. It returns the bytes that it reports.
func peakWithin(b *testing.B, memory int, args ...string) int64 {
	return watchFamily(b, clustertest.New(b).Command(append(args, "--memory", fmt.Sprint(memory, "MiB"), "-o", "out")...))
}

// watchFamily runs a command, and reports the most bytes that it and all the processes under it held together.
func watchFamily(b *testing.B, command *exec.Cmd) int64 {
	return watch(b, command, func() int64 { return clustertest.Resident(clustertest.Family(command.Process.Pid)...) })
}

// watch runs a command, and reports the most bytes that were held meanwhile.
func watch(b *testing.B, command *exec.Cmd, held func() int64) int64 {
	var stderr strings.Builder
	command.Stderr = &stderr
	if err := command.Start(); err != nil {
		b.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	var most int64
	for {
		select {
		case <-time.After(10 * time.Millisecond):
			most = max(most, held())
		case err := <-ended:
			if err != nil {
				b.Fatalf("%v: %v\n%s", command.Args, err, &stderr)
			}
			b.ReportMetric(float64(most)/(1<<20), "MiB")
			return most
		}
	}
}

func BenchmarkMemory(b *testing.B) {
	for _, w := range []work{lines, code} {
		b.Run(w.name, func(b *testing.B) { peak(b, "run", w.job, "-i", w.input) })
	}
	for _, maps := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(maps, "-maps"), func(b *testing.B) {
			peak(b, "run", "sort", "-i", lines.input, "-r", "2", "--split-size", fmt.Sprint(lineCount*(lineWidth+1)/maps))
		})
	}
	b.Run("one-key", func(b *testing.B) {
		peak(b, "run", "stream", "--mapper", `sed 's/^/key\t/'`, "--reducer", "wc -l", "-i", lines.input)
	})
}
