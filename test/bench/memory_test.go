package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/test/clustertest"
)

// peak runs a job with --memory 128MiB, and reports the most that all its processes held together.
func peak(b *testing.B, args ...string) { promised(b, 128, 0, args...) }

// peakWithin is peak with another --memory, in MiB. It returns the bytes that it reports.
func peakWithin(b *testing.B, memory int, args ...string) int64 {
	return watchFamily(b, clustertest.New(b).Command(append(args, "--memory", fmt.Sprint(memory, "MiB"), "-o", "out")...))
}

// promised runs a job as peakWithin does, and fails if it breaks the memory promise. A job whose longest record has over 1 MiB
// gets one slot.
func promised(b *testing.B, memory, longest int, args ...string) {
	if longest > 0 {
		args = append(args, "--slots", "1")
	}
	if held, limit := peakWithin(b, memory, args...)>>20, int64(memory+96+3*longest); held >= limit {
		b.Errorf("%d MiB were held, and %d are promised", held, limit)
	}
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
	b.Run("tiny-files", tinyFiles)
	b.Run("long-records", longRecords)
	b.Run("windows", windows)
}

// tinyFiles reads 50,000 files whose paths have over 250 bytes.
func tinyFiles(b *testing.B) {
	c := clustertest.New(b)
	for i := range 50_000 {
		c.Write(fmt.Sprintf("in/%0100d/%0120d", i/1000, i), fmt.Sprintln("a b", i))
	}
	for _, job := range []string{"wordcount", "sort"} {
		b.Run(job, func(b *testing.B) { promised(b, 64, 0, "run", job, "--recursive", "-i", c.Path("in")) })
	}
}

func longRecords(b *testing.B) {
	stream := []string{"stream", "--mapper", "cat", "--combiner", "cat", "--reducer", "cat", "--split-size", "1GB"}
	for _, row := range []struct {
		name, file, filler string
		memory, size, rows int // the first two in MiB
		args               []string
	}{
		{"sort-to-jsonl", "in.txt", "\x01", 64, 30, 1, []string{"sort", "--output-format", "jsonl"}},
		{"sort-to-csv", "in.txt", `"`, 64, 30, 1, []string{"sort", "--output-format", "csv"}},
		{"copy-to-text", "in.csv", `\`, 64, 60, 1, []string{"copy", "--output-format", "text"}},
		{"copy-to-parts", "in.txt", "\x01", 64, 60, 1, []string{"copy", "--output-format", "jsonl", "--part-rows", "2"}},
		{"group-to-jsonl", "in.csv", "\x01", 64, 60, 1, []string{"group", "--by", "line", "--agg", "count", "--output-format", "jsonl"}},
		{"first-to-jsonl", "in.csv", "\x01", 64, 60, 1, []string{"group", "--agg", "first:line", "--where", "len(line) > 1", "--output-format", "jsonl"}},
		{"wordcount-of-3-words", "in.txt", "x", 64, 60, 3, []string{"wordcount", "--split-size", "1GB"}},
		{"wordcount-to-jsonl", "in.txt", "\x01", 64, 60, 1, []string{"wordcount", "--output-format", "jsonl"}},
		{"jsonl-to-a-command", "in.csv", "\x01", 64, 60, 1, []string{"stream", "--mapper-input", "jsonl", "--mapper", "wc -c", "-r", "0"}},
		{"combiner", "in.txt", "x", 128, 60, 1, stream},
		{"combiner-3-lines", "in.txt", "x", 128, 60, 3, stream},
	} {
		b.Run(row.name, func(b *testing.B) {
			long := strings.Repeat(row.filler, row.size<<20) + "\n"
			input := clustertest.New(b).Write(row.file, "line\na\n"+strings.Repeat(long, row.rows)+"z\n")
			promised(b, row.memory, row.size, slices.Concat([]string{"run"}, row.args, []string{"-i", input})...)
		})
	}
}

// windows reads four files at once, each of which fills its decoder's window.
func windows(b *testing.B) {
	for _, row := range []struct {
		name, file, pack string
		memory           int
	}{
		{"zstd-long", "in.zst", "zstd -1 --long=27", 256},
		{"zstd-long-in-a-later-frame", "in.zst", "echo a | zstd; zstd -1 --long=27", 256},
		{"xz-9", "in.xz", "xz -T1 --lzma2=dict=64MiB,mf=hc3,mode=fast", 160},
		{"gzip", "in.gz", "gzip -1", 160},
	} {
		b.Run(row.name, func(b *testing.B) {
			input := filepath.Join(b.TempDir(), row.file)
			script := `yes "$(head -c 100000 "$0")" | head -c 150M | (` + row.pack + `) >"$1"`
			if said, err := exec.Command("sh", "-c", script, prose.input, input).CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, said)
			}
			promised(b, row.memory, 0, "run", "wordcount", "--slots", "4", input, input, input, input)
		})
	}
}
