package builtin

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/jobs/internal/standalone"
)

func run(t *testing.T, job jobs.Job, input string, args ...string) (string, error) {
	var out strings.Builder
	command := standalone.Command{Name: "test", Job: job, Stdin: strings.NewReader(input), Stdout: &out, Stderr: io.Discard}
	err := command.Run(t.Context(), args)
	return out.String(), err
}

// parts runs a job into a new folder, and returns that and the parts' contents.
func parts(t *testing.T, job jobs.Job, input string, args ...string) (dir string, contents []string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "out")
	if _, err := run(t, job, input, append(args, "-o", dir)...); err != nil {
		t.Fatal(err)
	}
	names, _ := filepath.Glob(filepath.Join(dir, "part-*"))
	for _, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		contents = append(contents, string(content))
	}
	return dir, contents
}

func TestWordCountPartitionsAsHadoopDoes(t *testing.T) {
	_, got := parts(t, WordCount(), "My name is Tony\nMy Company is pivotal\nMy name is Lisa\nMy Company is EMC\n", "-i", "-", "-r", "2")
	if want := []string{"Company\t2\nEMC\t1\nLisa\t1\nname\t2\npivotal\t1\n", "My\t4\nTony\t1\nis\t4\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func randomLines() []string {
	random := rand.New(rand.NewPCG(1, 1))
	lines := make([]string, 5000)
	for i := range lines {
		for range random.IntN(12) {
			lines[i] += []string{"a", "b", "\t", "\x00", "\xff"}[random.IntN(5)]
		}
	}
	return lines
}

func text(lines []string) string { return strings.Join(lines, "\n") + "\n" }

func TestSortedPartsFollowEachOther(t *testing.T) {
	lines := randomLines()
	_, got := parts(t, Sort(), text(lines), "-i", "-", "-r", "4", "--split-size", "10KB")
	if strings.Join(got, "") != text(slices.Sorted(slices.Values(lines))) || len(got) != 4 || slices.Contains(got, "") {
		t.Errorf("%d parts, which are empty or not the sorted lines", len(got))
	}
}

func TestGrepKeepsTheOrder(t *testing.T) {
	lines := randomLines()
	got, err := run(t, Grep(regexp.MustCompile(`^ab?$|bba`)), text(lines), "-i", "-", "--split-size", "10KB")
	want := slices.DeleteFunc(lines, func(line string) bool { return line != "a" && line != "ab" && !strings.Contains(line, "bba") })
	if err != nil || got != text(want) {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

// checkTeraChecksum generates rows without the engine. The checksums given to it are those that Hadoop's TeraGen logs.
func checkTeraChecksum(t *testing.T, rows, want uint64) {
	t.Helper()
	var random uint128
	var record []byte
	var sum uint64
	for row := range rows {
		random = random.times(multiplier).plus(increment)
		record = appendTeraRecord(record[:0], row, random)
		sum += uint64(crc32.ChecksumIEEE(record))
	}
	if sum != want || random != skipAhead(rows) {
		t.Errorf("checksum %x, want %x; last random number %x, by skipping %x", sum, want, random, skipAhead(rows))
	}
}

func TestAMillionTeraRecords(t *testing.T) { checkTeraChecksum(t, 1_000_000, 0x7a27e2d0d55de) }

func TestTeraSortAndValidate(t *testing.T) {
	rows, generated := parts(t, TeraGen(10_000, 3), "")
	if len(generated) != 3 || len(generated[0]) != 333_400 || len(generated[1]) != 333_300 || generated[0][:10] != "JimGrayRIP" {
		t.Fatalf("%d parts, the first of %d bytes", len(generated), len(generated[0]))
	}
	sorted, contents := parts(t, TeraSort(), "", rows, "-r", "3", "--split-size", "200KB")
	records := slices.Collect(slices.Chunk([]byte(strings.Join(generated, "")), teraRecordSize))
	slices.SortFunc(records, bytes.Compare)
	if strings.Join(contents, "") != string(slices.Concat(records...)) {
		t.Fatal("the parts are not the sorted records")
	}
	for _, size := range []string{"50KB", "1GB"} {
		if got, err := run(t, TeraValidate(), "", sorted, "--split-size", size); err != nil || got != "checksum\t139abefd74b2\n" {
			t.Errorf("got %q, %v", got, err)
		}
	}

	swapped := func(at int) []string {
		p := contents[1]
		return []string{contents[0], p[:at-100] + p[at:at+100] + p[at-100:at] + p[at+100:], contents[2]}
	}
	for name, broken := range map[string][]string{
		"records":                swapped(1000),
		"records at a split":     swapped(len(contents[1]) / 200 * 100),
		"parts":                  {contents[0], contents[2], contents[1]},
		"parts around a gap too": {contents[1], "", contents[0]},
	} {
		dir := t.TempDir()
		for i, content := range broken {
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprint("part-", i)), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		for _, size := range []int{len(contents[1]) / 200 * 100, 1e9} {
			_, err := run(t, TeraValidate(), "", dir, "--split-size", fmt.Sprint(size))
			if err == nil || !strings.Contains(err.Error(), "out of order") {
				t.Errorf("swapped %s, in splits of %d, gave %v", name, size, err)
			}
		}
	}
}
